#include "harness/verbs/network.hpp"

#include <fmt/format.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <netpacket/packet.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <fstream>
#include <sstream>

#include <span>
#include "common/sysfs.hpp"
#include "common/text.hpp"

namespace rdmabench {
namespace {

Gid::Bytes bytes_of(const sockaddr& address, int family) {
  Gid::Bytes bytes = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  if (family == AF_INET) {
    std::memcpy(&bytes[12], &reinterpret_cast<const sockaddr_in&>(address).sin_addr, 4);
  } else {
    std::memcpy(bytes.data(), &reinterpret_cast<const sockaddr_in6&>(address).sin6_addr, bytes.size());
  }
  return bytes;
}

void note_interface(const ifaddrs& entry, Network& network) {
  const std::string label = entry.ifa_name;
  const int family = entry.ifa_addr->sa_family;
  if (family == AF_PACKET) {
    const auto& link = reinterpret_cast<const sockaddr_ll&>(*entry.ifa_addr);
    network.macs[label] = fmt::format("{:02x}", fmt::join(std::span(link.sll_addr).first(6), ":"));
  }
  if ((family != AF_INET && family != AF_INET6) || entry.ifa_netmask == nullptr) return;
  // The ones of an IPv4 mask come after the 96 bits of the mapping, of which 16 are ones.
  int prefix_bits = family == AF_INET ? 96 - 16 : 0;
  for (const uint8_t byte : bytes_of(*entry.ifa_netmask, family)) prefix_bits += std::popcount(byte);
  network.addresses.push_back({.index = static_cast<int>(network.addresses.size()),
                               .bytes = bytes_of(*entry.ifa_addr, family),
                               .type = "ip",
                               .netdev = label.substr(0, label.find(':')),
                               .prefix_bits = prefix_bits});
}

// The netdevs that a link named PREFIX_NAME in the folder leads to.
std::vector<std::string> linked_netdevs(const std::string& folder, std::string_view prefix) {
  std::vector<std::string> netdevs;
  for (const std::string& entry : list_folder(folder)) {
    if (entry.starts_with(prefix)) netdevs.push_back(entry.substr(prefix.size()));
  }
  return netdevs;
}

// A RoCE port has this GID whether or not its netdev has the address.
bool is_made_from_mac(const Gid& gid, const std::string& mac) {
  const auto& bytes = gid.bytes;
  return mac == fmt::format("{:02x}:{:02x}:{:02x}:{:02x}:{:02x}:{:02x}", bytes[8] ^ 2, bytes[9], bytes[10],
                            bytes[13], bytes[14], bytes[15]);
}

}  // namespace

Network Network::of_this_process() {
  Network network;
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return network;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr != nullptr) note_interface(*entry, network);
  }
  freeifaddrs(list);
  return network;
}

GidTable Network::routes() const {
  GidTable routes;
  std::string ignored;
  std::ifstream ipv4(root + "/proc/net/route");
  for (std::string line; std::getline(ipv4, line);) {
    Gid route{.bytes = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}};
    uint32_t destination = 0;
    uint32_t mask = 0;
    std::istringstream fields(line);
    fields >> route.netdev >> std::hex >> destination >> ignored >> ignored >> ignored >> ignored >>
        ignored >> mask;
    std::memcpy(&route.bytes[12], &destination, sizeof destination);
    route.prefix_bits = 96 + std::popcount(mask);
    if (fields) routes.push_back(route);
  }
  std::ifstream ipv6(root + "/proc/net/ipv6_route");
  for (std::string line; std::getline(ipv6, line);) {
    const auto words = split(line, ' ');
    Gid route{.netdev = words.back(), .prefix_bits = std::stoi(words.at(1), nullptr, 16)};
    for (size_t byte = 0; byte < route.bytes.size(); ++byte)
      route.bytes[byte] = std::stoi(words.front().substr(2 * byte, 2), nullptr, 16);
    routes.push_back(route);
  }
  return routes;
}

std::optional<double> Network::bits_per_second(const std::string& netdev) const {
  const auto megabits = netdev.empty() ? std::nullopt : read_number(folder_of(netdev) + "/speed");
  return megabits > 0 ? std::optional(static_cast<double>(*megabits) * 1e6) : std::nullopt;
}

std::vector<std::string> Network::bond_members(const std::string& netdev, const std::string& device) const {
  // The address may be on a VLAN above the bond, or the GID on one of its members.
  std::vector<std::string> near = linked_netdevs(folder_of(netdev), "lower_");
  near.insert(near.begin(), {netdev, read_link_name(folder_of(netdev) + "/master").value_or(netdev)});
  for (const std::string& bond : near) {
    const std::string mode = split(read_text(folder_of(bond) + "/bonding/mode").value_or(""), ' ').front();
    if (mode != "802.3ad" && mode != "balance-xor") continue;
    auto members = split(read_text(folder_of(bond) + "/bonding/slaves").value_or(""), ' ');
    // A NIC that joins its ports has one RDMA device for them all. Others keep one for each.
    std::erase_if(members, [&](const std::string& member) {
      const auto own = list_folder(folder_of(member) + "/device/infiniband");
      return !bits_per_second(member) || (!own.empty() && std::ranges::count(own, device) == 0);
    });
    return members;
  }
  return {};
}

std::vector<std::string> Network::netdevs_of_port(const std::string& device_folder, int port) {
  const std::string folder = device_folder + "/device/net/";
  std::vector<std::string> netdevs = list_folder(folder);
  std::erase_if(netdevs, [&](const std::string& name) {
    return read_number(folder + name + "/dev_port").value_or(0) + 1 != static_cast<uint64_t>(port);
  });
  return netdevs;
}

// A table has the entries of every namespace that uses the port, and netdevs' names and indexes repeat
// between namespaces: each pod may call its own net1.
void Network::mark_own(GidTable& table) const {
  for (Gid& gid : table) {
    const auto address = std::ranges::find(addresses, gid.bytes, &Gid::bytes);
    if (address != addresses.end()) gid.prefix_bits = address->prefix_bits;
    if (gid.netdev.empty()) continue;
    const auto mac = macs.find(gid.netdev);
    gid.visible = address != addresses.end()
                      ? mac != macs.end() || address->netdev == gid.netdev
                      : gid.is_link_local() && mac != macs.end() && is_made_from_mac(gid, mac->second);
  }
}

GidTable Network::addresses_on(std::vector<std::string> netdevs) const {
  // The address is often on a VLAN or a bond above the port's own netdev.
  for (size_t index = 0; index < netdevs.size(); ++index) {
    for (const std::string& upper : linked_netdevs(folder_of(netdevs[index]), "upper_"))
      add_once(netdevs, upper);
  }
  GidTable own = addresses;
  std::erase_if(own, [&](const Gid& address) { return std::ranges::count(netdevs, address.netdev) == 0; });
  return own;
}

}  // namespace rdmabench
