#pragma once

#include <poll.h>
#include <sys/socket.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/descriptor.hpp"
#include "common/units.hpp"
#include "harness/control/address.hpp"

namespace rdmabench {

// Every socket made here is non-blocking and closed on exec.

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t length = sizeof storage;

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  Address numeric() const;
};

// Returns at least one address, or throws UsageError.
std::vector<SocketAddress> resolve(const Address& address);

// Without a host, this listens on every IPv4 and IPv6 address. Throws UsageError.
Descriptor listen_on(const std::optional<std::string>& host, int port);
Address local_address(const Descriptor& socket);

// Both functions return an empty descriptor if they get no connection. The second throws UsageError for a
// source that is no address of this host.
Descriptor accept_from(const Descriptor& listener, SocketAddress& caller);
Descriptor connect_to(const SocketAddress& address, Deadline deadline, int& error_number,
                      const std::optional<std::string>& source = std::nullopt);

// Calls poll(2) with a deadline. A signal ends the wait early.
void poll_until(std::span<pollfd> requests, Deadline deadline);

}  // namespace rdmabench
