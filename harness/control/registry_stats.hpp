#pragma once

#include <optional>
#include <string>

#include "common/descriptor.hpp"
#include "harness/control/address.hpp"

namespace rdmabench {

// Whether memcached has room for a run's connections. Its `stats` commands are sent on a socket of their own,
// because libmemcached does not report that the server turned it away. A proxy may not answer them, and then
// nothing is checked.

// The number of memcached's lowest file descriptor that is a listener or a client.
std::optional<int64_t> lowest_server_socket(const Descriptor& socket);

struct ConnectionUse {
  bool is_full = false;  // memcached refused even this query, so the rest is unknown
  int64_t limit = 0;     // memcached's -c, which counts its own files too
  int64_t own_files = 0;
  int64_t clients = 0;
  int64_t refusals = 0;  // connections refused since memcached started
};

std::optional<ConnectionUse> connection_use(const Address& registry);

// Throws RegistryDown unless memcached can hold the connections that a run needs in all, and has room now for
// those that are still to be opened.
void check_connection_limit(const Address& registry, int64_t in_all, int64_t still_to_open);

// The message for a registry that has turned a connection away.
std::string out_of_connections(const Address& registry);

}  // namespace rdmabench
