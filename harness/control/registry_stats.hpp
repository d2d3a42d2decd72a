#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "common/descriptor.hpp"
#include "harness/control/address.hpp"

namespace rdmabench {

// memcached's `stats` commands, on sockets of their own: libmemcached tells neither its socket's address nor
// that the server turned it away. A proxy may not answer them, and then nothing is known.

// Not open if the registry cannot be reached.
Descriptor call_registry(const Address& registry);

// The clients and listeners that memcached has, as addresses by its file descriptor.
std::optional<std::map<int64_t, std::string>> list_connections(const Descriptor& socket);

struct ConnectionUse {
  bool is_full = false;  // it turned this very call away, so the rest is unknown
  int64_t limit = 0;     // its -c, from which its own files are taken too
  int64_t own_files = 0;
  int64_t clients = 0;
  int64_t refusals = 0;  // since it started
};

std::optional<ConnectionUse> connection_use(const Address& registry);

// Throws RegistryDown unless memcached can hold the connections that a run needs in all, and has room now for
// those that are still to be opened.
void check_connection_limit(const Address& registry, int64_t in_all, int64_t still_to_open);

// The message for a registry that has turned a connection away.
std::string out_of_connections(const Address& registry);

}  // namespace rdmabench
