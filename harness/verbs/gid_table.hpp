#pragma once

#include <infiniband/verbs.h>

#include "harness/verbs/gid.hpp"

namespace rdmabench {

// Every entry of the port's table, without the holes. Network::mark_own() tells which can be used.
GidTable read_gid_table(ibv_context* context, int port, const ibv_port_attr& attributes);

}  // namespace rdmabench
