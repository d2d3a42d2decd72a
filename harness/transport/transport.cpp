#include "harness/transport/transport.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "common/error.hpp"
#include "common/text.hpp"

namespace rdmabench {
namespace {

constexpr uint32_t psn_bits = 0xffffff;

std::map<std::string, Transport>& transport_registry() {
  static std::map<std::string, Transport> transports;
  return transports;
}

}  // namespace

Transition standard_transition(ibv_qp_state state, const Path& path) {
  const bool connected = path.transport->connected;
  const bool acknowledged = connected && path.transport->reliable;
  Transition step{{.qp_state = state}, IBV_QP_STATE};
  ibv_qp_attr& attributes = step.attributes;
  if (state == IBV_QPS_INIT) {
    attributes.pkey_index = path.pkey_index;
    attributes.port_num = path.port;
    attributes.qp_access_flags = path.access;
    attributes.qkey = datagram_qkey;
    step.mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT | (connected ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY);
  } else if (state == IBV_QPS_RTR) {
    attributes.ah_attr = path.address;
    attributes.path_mtu = static_cast<ibv_mtu>(std::countr_zero(std::max(path.mtu, 256U)) - 7);
    attributes.dest_qp_num = path.peer_qp;
    attributes.rq_psn = path.peer_psn & psn_bits;
    attributes.max_dest_rd_atomic = path.read_depth;
    attributes.min_rnr_timer = receiver_not_ready_timer;
    if (connected) step.mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    if (acknowledged) step.mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  } else if (state == IBV_QPS_RTS) {
    attributes.sq_psn = path.own_psn & psn_bits;
    attributes.timeout = path.ack_timeout;
    attributes.retry_cnt = path.retries;
    attributes.rnr_retry = receiver_not_ready_retries;
    attributes.max_rd_atomic = path.read_depth;
    step.mask |= IBV_QP_SQ_PSN;
    if (acknowledged)
      step.mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  }
  return step;
}

ibv_qp* standard_create_qp(ibv_qp_init_attr_ex& wanted, uint32_t /*streams*/) {
  if (wanted.comp_mask != 0) return ibv_create_qp_ex(wanted.pd->context, &wanted);
  ibv_qp_init_attr plain{.send_cq = wanted.send_cq,
                         .recv_cq = wanted.recv_cq,
                         .srq = wanted.srq,
                         .cap = wanted.cap,
                         .qp_type = wanted.qp_type};
  ibv_qp* qp = ibv_create_qp(wanted.pd, &plain);
  wanted.cap = plain.cap;
  return qp;
}

ibv_srq* create_srq(const Responder* responder, ibv_srq_init_attr_ex wanted) {
  if (responder != nullptr && responder->create_srq != nullptr) return responder->create_srq(wanted);
  ibv_srq_init_attr plain{.attr = wanted.attr};
  return ibv_create_srq(wanted.pd, &plain);
}

void address_request(ibv_send_wr& request, const Transport& transport, const Destination& destination) {
  if (transport.address != nullptr) transport.address(request, destination);
  if (transport.set_destination == nullptr) return;
  const CarriedDestination carried{transport.set_destination, destination};
  static_assert(sizeof carried <= sizeof request.bind_mw);
  std::memcpy(&request.bind_mw, &carried, sizeof carried);
}

std::string Transport::title() const {
  return upper_case(name);
}

RegisterTransport::RegisterTransport(Transport transport) {
  const std::string name = transport.name;
  transport_registry().emplace(name, std::move(transport));
}

const std::map<std::string, Transport>& all_transports() {
  return transport_registry();
}

const Transport& find_transport(std::string_view name) {
  const std::string key(name);
  if (const auto found = all_transports().find(key); found != all_transports().end()) return found->second;
  throw Failure("there is no transport '" + key + "' here; run the same version at both ends");
}

}  // namespace rdmabench
