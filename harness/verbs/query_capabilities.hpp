#pragma once

#include <infiniband/verbs.h>

#include "common/host.hpp"
#include "harness/verbs/capabilities.hpp"

namespace rdmabench {

// Finds out, by trying, what no attribute tells: the transports, the inline limit of each, and whether a
// request may go unsignalled. Throws Failure.
Capabilities query_capabilities(ibv_context* context, const DeviceInfo& info);

}  // namespace rdmabench
