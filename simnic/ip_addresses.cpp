#include "simnic/ip_addresses.hpp"

#include <arpa/inet.h>
#include <netdb.h>
#include <rdma/rdma_cma.h>

#include <algorithm>
#include <cstring>

#include "simnic/nic.hpp"

namespace simnic {
namespace {

// IPv4 is mapped, as in a GID.
in6_addr host_of(const sockaddr_storage& address) {
  if (address.ss_family == AF_INET6) return reinterpret_cast<const sockaddr_in6&>(address).sin6_addr;
  in6_addr mapped{};
  mapped.s6_addr16[5] = 0xffff;
  mapped.s6_addr32[3] = reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr;
  return mapped;
}

sockaddr_storage ipv4_address(const std::string& text) {
  sockaddr_storage address{.ss_family = AF_INET};
  inet_pton(AF_INET, text.c_str(), &reinterpret_cast<sockaddr_in&>(address).sin_addr);
  return address;
}

struct AddressInfo : rdma_addrinfo {
  sockaddr_storage source;
  sockaddr_storage destination;
};

}  // namespace

std::string ipoib_address(uint8_t port) {
  return "169.254.0." + std::to_string(port);
}

std::optional<AddressOwner> owner_of(const sockaddr_storage& address, GidType preferred) {
  if (!nic().profile.rdma_cm) return std::nullopt;
  const bool any_will_do = names_no_port(address);
  if (!nic().profile.ethernet()) {
    for (uint8_t port = 1; nic().has_port(port); ++port) {
      if (!any_will_do && !is_same_host(address, ipv4_address(ipoib_address(port)))) continue;
      const std::vector<GidEntry>& gids = nic().ports[port].gids;
      return AddressOwner{port, gids.empty() ? GidEntry{} : gids.front()};
    }
    return std::nullopt;
  }
  // Every RoCE port has the same GIDs, so they all lead to the first.
  const in6_addr host = host_of(address);
  std::vector<GidEntry> gids = nic().ports[1].gids;
  if (!any_will_do)
    std::erase_if(gids,
                  [&](const GidEntry& entry) { return std::memcmp(&entry.gid, &host, sizeof(host)) != 0; });
  if (gids.empty()) return std::nullopt;
  const auto merit = [&](const GidEntry& entry) {
    const bool is_ipv4 = entry.gid.global.subnet_prefix == 0;
    return std::pair(entry.type == preferred, is_ipv4);
  };
  return AddressOwner{1, std::ranges::max(gids, {}, merit)};
}

bool names_no_port(const sockaddr_storage& address) {
  const in6_addr host = host_of(address);
  if (IN6_IS_ADDR_V4MAPPED(&host)) return host.s6_addr32[3] == 0 || host.s6_addr[12] == IN_LOOPBACKNET;
  return IN6_IS_ADDR_UNSPECIFIED(&host) || IN6_IS_ADDR_LOOPBACK(&host);
}

sockaddr_storage source_toward(const sockaddr_storage& destination) {
  return owner_of(destination) ? destination : ipv4_address("127.0.0.1");
}

sockaddr_storage stored(const sockaddr* address) {
  sockaddr_storage storage{};
  if (address && address->sa_family == AF_INET) std::memcpy(&storage, address, sizeof(sockaddr_in));
  if (address && address->sa_family == AF_INET6) std::memcpy(&storage, address, sizeof(sockaddr_in6));
  return storage;
}

bool is_same_host(const sockaddr_storage& one, const sockaddr_storage& other) {
  return std::ranges::equal(host_of(one).s6_addr, host_of(other).s6_addr);
}

// Both families keep it in the same place.
uint16_t port_number(const sockaddr_storage& address) {
  return ntohs(reinterpret_cast<const sockaddr_in&>(address).sin_port);
}

sockaddr_storage with_port_number(sockaddr_storage address, uint16_t port) {
  reinterpret_cast<sockaddr_in&>(address).sin_port = htons(port);
  return address;
}

}  // namespace simnic

// librdmacm's own fails on a host with no RDMA device.
int rdma_getaddrinfo(const char* node, const char* service, const rdma_addrinfo* hints, rdma_addrinfo** res) {
  const rdma_addrinfo asked = hints ? *hints : rdma_addrinfo{};
  const bool passive = asked.ai_flags & RAI_PASSIVE;
  const bool datagram = asked.ai_port_space == RDMA_PS_UDP || asked.ai_qp_type == IBV_QPT_UD;
  simnic::AddressInfo info{{.ai_flags = asked.ai_flags,
                            .ai_qp_type = datagram ? IBV_QPT_UD : IBV_QPT_RC,
                            .ai_port_space = datagram ? RDMA_PS_UDP : RDMA_PS_TCP},
                           simnic::stored(asked.ai_src_addr),
                           simnic::stored(asked.ai_dst_addr)};
  if (node || service || !hints) {
    const addrinfo wanted{
        .ai_flags = (passive ? AI_PASSIVE : 0) | ((asked.ai_flags & RAI_NUMERICHOST) ? AI_NUMERICHOST : 0),
        .ai_family = asked.ai_family};
    addrinfo* found = nullptr;
    if (const int error = getaddrinfo(node, service, &wanted, &found)) return error;
    (passive ? info.source : info.destination) = simnic::stored(found->ai_addr);
    freeaddrinfo(found);
  }
  auto* kept = new simnic::AddressInfo(info);
  const auto offer = [&](sockaddr_storage& address, sockaddr*& pointer, socklen_t& length) {
    if (address.ss_family == AF_UNSPEC) return;
    kept->ai_family = address.ss_family;
    pointer = reinterpret_cast<sockaddr*>(&address);
    length = address.ss_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  };
  offer(kept->source, kept->ai_src_addr, kept->ai_src_len);
  offer(kept->destination, kept->ai_dst_addr, kept->ai_dst_len);
  *res = kept;
  return 0;
}

void rdma_freeaddrinfo(rdma_addrinfo* res) {
  delete static_cast<simnic::AddressInfo*>(res);
}
