// The IP addresses by which rdma_cm finds the ports. They exist on no interface of the host.
#pragma once

#include <sys/socket.h>

#include <optional>
#include <string>

#include "simnic/profile.hpp"

namespace simnic {

struct AddressOwner {
  uint8_t port = 0;
  GidEntry gid;
};

// That of an InfiniBand port. It is link-local, so that it says nothing of which ports can reach each other.
// A RoCE port's addresses are its GIDs.
std::string ipoib_address(uint8_t port);

// The port that has this address, and its GID of the preferred RoCE version if there are several.
std::optional<AddressOwner> owner_of(const sockaddr_storage& address, GidType preferred = GidType::roce_v2);
// True of wildcard and loopback addresses. Binding to one chooses no device, and a call to one reaches
// port 1.
bool names_no_port(const sockaddr_storage& address);
// The address that an unbound caller gets.
sockaddr_storage source_toward(const sockaddr_storage& destination);

// The family is AF_UNSPEC unless it is an IP address.
sockaddr_storage stored(const sockaddr* address);
bool is_same_host(const sockaddr_storage& one, const sockaddr_storage& other);
uint16_t port_number(const sockaddr_storage& address);
sockaddr_storage with_port_number(sockaddr_storage address, uint16_t port);

}  // namespace simnic
