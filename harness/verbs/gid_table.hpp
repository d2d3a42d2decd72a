#pragma once

#include <infiniband/verbs.h>

#include "harness/verbs/gid.hpp"

namespace rdmabench {

// Every entry of the port's table, without the holes.
GidTable read_gid_table(ibv_context* context, int port, const ibv_port_attr& attributes,
                        bool netdevs_are_made_up);

// The addresses of an iWARP port's netdev, or of an InfiniBand port's IPoIB interface, and of
// the interfaces stacked on it.
GidTable read_ip_addresses(ibv_device* device, int port, const GidTable& gids);

}  // namespace rdmabench
