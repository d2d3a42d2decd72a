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

// At least one. Throws UsageError.
std::vector<SocketAddress> resolve(const Address& address);

// Without a host, on every address of both families. Throws UsageError.
Descriptor listen_on(const std::optional<std::string>& host, int port);
Address local_address(const Descriptor& socket);

// These give an empty descriptor if there is no connection to be had.
Descriptor accept_from(const Descriptor& listener, SocketAddress& caller);
Descriptor connect_to(const SocketAddress& address, Deadline deadline, int& error_number);

// poll(2). A signal ends the wait early.
void poll_until(std::span<pollfd> requests, Deadline deadline);

}  // namespace rdmabench
