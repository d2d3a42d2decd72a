#include "harness/verbs/gid_table.hpp"

#include <fmt/format.h>
#include <net/if.h>

#include <algorithm>

#include "abi/verbs.hpp"
#include "common/sysfs.hpp"

namespace rdmabench {
namespace {

using verbs_abi::GidType;

std::string type_name(GidType type) {
  return type == GidType::roce_v2 ? "v2" : type == GidType::roce_v1 ? "v1" : "ib";
}

// Old kernels, old libraries and some providers have only ibv_query_gid, which does not give the type.
std::optional<verbs_abi::GidEntry> query_entry(ibv_context* context, int port, int index, bool ethernet) {
  verbs_abi::GidEntry entry{};
  const int error = _ibv_query_gid_ex == nullptr
                        ? EOPNOTSUPP
                        : _ibv_query_gid_ex(context, port, index, reinterpret_cast<ibv_gid_entry*>(&entry), 0,
                                            sizeof entry);
  if (error == ENODATA) return std::nullopt;
  if (error != 0) {
    if (ibv_query_gid(context, port, index, &entry.gid) != 0) return std::nullopt;
    const auto type =
        read_text(fmt::format("{}/ports/{}/gid_attrs/types/{}", context->device->ibdev_path, port, index));
    entry.gid_type = !ethernet ? GidType::ib : type == "RoCE v2" ? GidType::roce_v2 : GidType::roce_v1;
  }
  // Unused InfiniBand entries hold the subnet prefix alone.
  const bool empty = entry.gid.global.interface_id == 0 && (!ethernet || entry.gid.global.subnet_prefix == 0);
  const bool iwarp = context->device->transport_type == IBV_TRANSPORT_IWARP;
  return empty && !iwarp ? std::nullopt : std::optional(entry);
}

}  // namespace

GidTable read_gid_table(ibv_context* context, int port, const ibv_port_attr& attributes) {
  const bool ethernet = attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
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
      const bool named = if_indextoname(entry->ndev_ifindex, name.data()) != nullptr;
      gid.netdev = read_text(file).value_or(named ? name.data() : "");
      gid.visible = !gid.netdev.empty() || entry->ndev_ifindex == 0;
    }
    table.push_back(std::move(gid));
  }
  return table;
}

}  // namespace rdmabench
