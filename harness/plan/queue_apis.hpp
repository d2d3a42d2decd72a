#pragma once

#include "harness/plan/resolver.hpp"

namespace rdmabench {

// Settles how requests are posted and completions are polled: unless the point says, in the cheapest portable
// way that all the ports offer. Throws Unsupported.
void resolve_queue_apis(Resolver& resolver, const KernelType& kernel);

}  // namespace rdmabench
