#include "harness/verbs/addressing.hpp"

#include <algorithm>

namespace rdmabench {
namespace {

constexpr uint8_t hop_limit = 64;

// InfiniBand goes by LID alone, unless something is wanted that only the global header carries. An EFA
// looks like InfiniBand, but has no LID.
bool needs_global_header(const PortChoice& own, const PortChoice& peer, const ConnectionOptions& options) {
  if (!own.gid || !peer.gid) return false;
  return peer.info.lid.value_or(0) == 0 || own.needs_grh || peer.needs_grh || own.gid_was_asked ||
         peer.gid_was_asked || options.tclass != 0 || options.flow_label != 0 ||
         !on_subnet_of(*own.gid, *peer.gid);
}

}  // namespace

std::optional<uint16_t> find_partition(const std::vector<uint16_t>& table, uint16_t pkey) {
  constexpr int full_member = 0x8000;
  const int partition = pkey & ~full_member;
  for (const int entry : {partition | full_member, partition}) {
    const auto found = std::ranges::find(table, entry);
    if (partition != 0 && found != table.end()) return found - table.begin();
  }
  return std::nullopt;
}

ibv_ah_attr address_of_peer(const PortChoice& own, const PortChoice& peer, const ConnectionOptions& options) {
  ibv_ah_attr address{};
  address.dlid = peer.info.lid.value_or(0);
  address.sl = options.sl;
  address.port_num = own.info.port;
  if (!needs_global_header(own, peer, options)) return address;
  address.is_global = 1;
  std::ranges::copy(peer.gid->bytes, address.grh.dgid.raw);
  address.grh.sgid_index = own.gid->index;
  address.grh.hop_limit = hop_limit;
  address.grh.traffic_class = options.tclass;
  address.grh.flow_label = options.flow_label;
  return address;
}

int despite_lost_arp(const std::function<int()>& call, const std::function<void()>& keep_going) {
  constexpr int attempts = 3;
  int error = call();
  for (int attempt = 1; attempt < attempts && error == ETIMEDOUT; ++attempt) {
    keep_going();
    error = call();
  }
  return error;
}

}  // namespace rdmabench
