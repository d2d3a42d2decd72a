#include "harness/verbs/addressing.hpp"

#include <algorithm>
#include <bit>

namespace rdmabench {
namespace {

constexpr uint8_t hop_limit = 64;
constexpr uint8_t ack_timeout = 16;  // 4.096 us x 2^16 = 268 ms, so the retries span about 2 s
constexpr uint32_t psn_bits = 0xffffff;

// InfiniBand goes by LID alone, unless something is wanted that only the global header carries. An EFA
// looks like InfiniBand, but has no LID.
bool needs_global_header(const PortChoice& own, const PortChoice& peer, const Workload& workload) {
  if (!own.gid || !peer.gid) return false;
  return peer.info.lid.value_or(0) == 0 || own.needs_grh || peer.needs_grh || own.gid_was_asked ||
         peer.gid_was_asked || workload.tclass != 0 || workload.flow_label != 0 ||
         !on_subnet_of(*own.gid, *peer.gid);
}

}  // namespace

ibv_qp_type qp_type_of(Transport transport) {
  return transport == Transport::rc ? IBV_QPT_RC : transport == Transport::uc ? IBV_QPT_UC : IBV_QPT_UD;
}

std::optional<uint16_t> find_partition(const std::vector<uint16_t>& table, uint16_t pkey) {
  constexpr int full_member = 0x8000;
  const int partition = pkey & ~full_member;
  for (const int entry : {partition | full_member, partition}) {
    const auto found = std::ranges::find(table, entry);
    if (partition != 0 && found != table.end()) return found - table.begin();
  }
  return std::nullopt;
}

ibv_ah_attr address_of_peer(const PortChoice& own, const PortChoice& peer, const Workload& workload) {
  ibv_ah_attr address{};
  address.dlid = peer.info.lid.value_or(0);
  address.sl = workload.sl;
  address.port_num = own.info.port;
  if (!needs_global_header(own, peer, workload)) return address;
  address.is_global = 1;
  std::ranges::copy(peer.gid->bytes, address.grh.dgid.raw);
  address.grh.sgid_index = own.gid->index;
  address.grh.hop_limit = hop_limit;
  address.grh.traffic_class = workload.tclass;
  address.grh.flow_label = workload.flow_label;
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

Transition transition_to(ibv_qp_state state, const Path& path) {
  const bool connected = path.transport != Transport::ud;
  const bool reliable = path.transport == Transport::rc;
  Transition step{{.qp_state = state}, IBV_QP_STATE};
  ibv_qp_attr& attributes = step.attributes;
  if (state == IBV_QPS_INIT) {
    attributes.pkey_index = path.pkey_index;
    attributes.port_num = path.port;
    attributes.qp_access_flags = path.access;
    attributes.qkey = ud_qkey;
    step.mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT | (connected ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY);
  } else if (state == IBV_QPS_RTR && connected) {
    attributes.ah_attr = path.address;
    attributes.path_mtu = static_cast<ibv_mtu>(std::countr_zero(path.mtu) - 7);
    attributes.dest_qp_num = path.peer_qp;
    attributes.rq_psn = path.peer_psn & psn_bits;
    attributes.max_dest_rd_atomic = path.read_depth;
    attributes.min_rnr_timer = receiver_not_ready_timer;
    step.mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    if (reliable) step.mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  } else if (state == IBV_QPS_RTS) {
    attributes.sq_psn = path.own_psn & psn_bits;
    attributes.timeout = ack_timeout;
    attributes.retry_cnt = transport_retries;
    attributes.rnr_retry = receiver_not_ready_retries;
    attributes.max_rd_atomic = path.read_depth;
    step.mask |= IBV_QP_SQ_PSN;
    if (reliable) step.mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  }
  return step;
}

}  // namespace rdmabench
