// The extended reliable connection. A pair of QPs carries requests one way, to any SRQ in the receiver's
// domain.

#include <fcntl.h>

#include "harness/transport/transport.hpp"

namespace rdmabench::xrc {
namespace {

std::optional<TransportLimits> query(ibv_context* context) {
  ibv_device_attr device{};
  if (ibv_query_device(context, &device) != 0 || (device.device_cap_flags & IBV_DEVICE_XRC) == 0)
    return std::nullopt;
  return TransportLimits{};
}

ibv_qp* create_sender(ibv_qp_init_attr_ex& wanted, uint32_t /*streams*/) {
  wanted.comp_mask |= IBV_QP_INIT_ATTR_PD;
  wanted.recv_cq = nullptr;
  return ibv_create_qp_ex(wanted.pd->context, &wanted);
}

// Without a file, no other process can join the domain.
ibv_xrcd* open_domain(ibv_context* context) {
  ibv_xrcd_init_attr wanted{
      .comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, .fd = -1, .oflags = O_CREAT};
  return ibv_open_xrcd(context, &wanted);
}

ibv_srq* create_in_domain(ibv_srq_init_attr_ex& wanted) {
  wanted.comp_mask =
      IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ | IBV_SRQ_INIT_ATTR_PD;
  wanted.srq_type = IBV_SRQT_XRC;
  return ibv_create_srq_ex(wanted.pd->context, &wanted);
}

// It belongs to the domain alone. The SRQs have the PD and the CQ.
ibv_qp* create_receiver(ibv_qp_init_attr_ex& wanted, uint32_t /*streams*/) {
  ibv_qp_init_attr_ex own{.qp_type = wanted.qp_type, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = wanted.xrcd};
  return ibv_create_qp_ex(wanted.xrcd->context, &own);
}

uint32_t number_of(ibv_srq* srq, ibv_qp* /*qp*/) {
  uint32_t number = 0;
  ibv_get_srq_num(srq, &number);
  return number;
}

// Each kind takes its half of RC's attributes.
Transition sender_transition(ibv_qp_state state, const Path& path) {
  Transition step = standard_transition(state, path);
  step.mask &= ~(IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  return step;
}

Transition receiver_transition(ibv_qp_state state, const Path& path) {
  Transition step = standard_transition(state, path);
  step.mask &= ~(IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
  return step;
}

void address(ibv_send_wr& request, const Destination& destination) {
  request.qp_type.xrc.remote_srqn = destination.number;
}

void set_destination(ibv_qp_ex* qp, const Destination& destination) {
  ibv_wr_set_xrc_srqn(qp, destination.number);
}

const RegisterTransport extended_reliable_connection({
    .name = "xrc",
    .qp_type = IBV_QPT_XRC_SEND,
    .operations = {Op::write, Op::read, Op::send, Op::write_imm, Op::send_imm, Op::fetch_add,
                   Op::compare_swap},
    .reliable = true,
    .mlx5_address_bytes = 16,
    .needs = "a device that reports IBV_DEVICE_XRC, as a ConnectX does",
    .query = query,
    .create_qp = create_sender,
    .transition = sender_transition,
    .responder = Responder{.qp_type = IBV_QPT_XRC_RECV,
                           .open_domain = open_domain,
                           .create_srq = create_in_domain,
                           .create_qp = create_receiver,
                           .transition = receiver_transition,
                           .number = number_of},
    .address = address,
    .set_destination = set_destination,
});

}  // namespace
}  // namespace rdmabench::xrc
