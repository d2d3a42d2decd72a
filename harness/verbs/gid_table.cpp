#include "harness/verbs/gid_table.hpp"

#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <set>

#include "common/sysfs.hpp"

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

GidTable interface_addresses() {
  GidTable addresses;
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return addresses;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_netmask == nullptr) continue;
    const int family = entry->ifa_addr->sa_family;
    if (family != AF_INET && family != AF_INET6) continue;
    // The ones of an IPv4 mask come after the 96 bits of the mapping, of which 16 are ones.
    int prefix_bits = family == AF_INET ? 96 - 16 : 0;
    for (const uint8_t byte : bytes_of(*entry->ifa_netmask, family)) prefix_bits += std::popcount(byte);
    const std::string label = entry->ifa_name;
    addresses.push_back({.index = static_cast<int>(addresses.size()),
                         .bytes = bytes_of(*entry->ifa_addr, family),
                         .type = "ip",
                         .netdev = label.substr(0, label.find(':')),
                         .prefix_bits = prefix_bits});
  }
  freeifaddrs(list);
  return addresses;
}

// The address is often on a VLAN or a bond above the port's own netdev.
void add_stacked_on(const std::string& netdev, std::set<std::string>& netdevs) {
  constexpr std::string_view prefix = "upper_";
  for (const std::string& entry : list_folder("/sys/class/net/" + netdev)) {
    if (entry.starts_with(prefix) && netdevs.insert(entry.substr(prefix.size())).second)
      add_stacked_on(entry.substr(prefix.size()), netdevs);
  }
}

std::string type_name(uint32_t type) {
  return type == IBV_GID_TYPE_ROCE_V2 ? "v2" : type == IBV_GID_TYPE_ROCE_V1 ? "v1" : "ib";
}

// Old kernels and some providers have only ibv_query_gid, which does not give the type.
std::optional<ibv_gid_entry> query_entry(ibv_context* context, int port, int index, bool ethernet) {
  ibv_gid_entry entry{};
  const int error = ibv_query_gid_ex(context, port, index, &entry, 0);
  if (error == ENODATA) return std::nullopt;
  if (error != 0) {
    if (ibv_query_gid(context, port, index, &entry.gid) != 0) return std::nullopt;
    const auto type =
        read_text(fmt::format("{}/ports/{}/gid_attrs/types/{}", context->device->ibdev_path, port, index));
    entry.gid_type = !ethernet           ? IBV_GID_TYPE_IB
                     : type == "RoCE v2" ? IBV_GID_TYPE_ROCE_V2
                                         : IBV_GID_TYPE_ROCE_V1;
  }
  // Unused InfiniBand entries hold the subnet prefix alone.
  const bool empty = entry.gid.global.interface_id == 0 && (!ethernet || entry.gid.global.subnet_prefix == 0);
  const bool iwarp = context->device->transport_type == IBV_TRANSPORT_IWARP;
  return empty && !iwarp ? std::nullopt : std::optional(entry);
}

}  // namespace

GidTable read_gid_table(ibv_context* context, int port, const ibv_port_attr& attributes,
                        bool netdevs_are_made_up) {
  const bool ethernet = attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
  const GidTable addresses = netdevs_are_made_up ? GidTable{} : interface_addresses();
  GidTable table;
  for (int index = 0; index < attributes.gid_tbl_len; ++index) {
    const auto entry = query_entry(context, port, index, ethernet);
    if (!entry) continue;
    Gid gid{.index = index, .type = type_name(entry->gid_type)};
    std::ranges::copy(entry->gid.raw, gid.bytes.begin());
    if (ethernet) {
      const std::string file =
          fmt::format("{}/ports/{}/gid_attrs/ndevs/{}", context->device->ibdev_path, port, index);
      std::array<char, IF_NAMESIZE> name{};
      const bool named = !netdevs_are_made_up && if_indextoname(entry->ndev_ifindex, name.data()) != nullptr;
      gid.netdev = read_text(file).value_or(named ? name.data() : "");
      const bool has_netdev = !gid.netdev.empty() || entry->ndev_ifindex != 0;
      gid.visible = netdevs_are_made_up || !has_netdev || if_nametoindex(gid.netdev.c_str()) != 0;
      const auto address = std::ranges::find(addresses, gid.bytes, &Gid::bytes);
      if (address != addresses.end()) gid.prefix_bits = address->prefix_bits;
    }
    table.push_back(std::move(gid));
  }
  return table;
}

GidTable read_ip_addresses(ibv_device* device, int port, const GidTable& gids) {
  std::set<std::string> netdevs;
  for (const Gid& gid : gids) netdevs.insert(gid.netdev);
  const std::string folder = std::string(device->ibdev_path) + "/device/net/";
  for (const std::string& name : list_folder(folder)) {
    if (read_number(folder + name + "/dev_port").value_or(0) + 1 == static_cast<uint64_t>(port))
      netdevs.insert(name);
  }
  for (const std::string& base : std::set(netdevs)) add_stacked_on(base, netdevs);
  GidTable addresses = interface_addresses();
  std::erase_if(addresses, [&](const Gid& address) { return !netdevs.contains(address.netdev); });
  return addresses;
}

}  // namespace rdmabench
