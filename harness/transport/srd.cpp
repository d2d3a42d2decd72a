// The scalable reliable datagram of AWS's EFA. It is addressed as UD is, and neither its messages nor the
// bytes within one arrive in order.

#include "abi/efadv.hpp"
#include "harness/transport/transport.hpp"
#include "harness/transport/vendor_library.hpp"

namespace rdmabench::srd {
namespace {

template <typename Function>
Function* efa_function(const char* name) {
  return vendor_function<Function>("libefa.so.1", name, "EFA_1.1");
}

std::optional<TransportLimits> query(ibv_context* context) {
  auto* query_device = efa_function<decltype(efadv_query_device)>("efadv_query_device");
  efadv_device_attr device{};
  if (query_device == nullptr || query_device(context, &device, sizeof device) != 0) return std::nullopt;
  TransportLimits limits{.lack_advice = "it takes an instance type that has it, and for WRITE rdma-core 46",
                         .max_rdma_bytes = device.max_rdma_size,
                         .sets_rnr_retry = (device.device_caps & efa_abi::sets_rnr_retry) != 0};
  if ((device.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_READ) == 0)
    limits.lacked_operations |= IBV_QP_EX_WITH_RDMA_READ;
  if ((device.device_caps & efa_abi::can_write) == 0)
    limits.lacked_operations |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
  return limits;
}

ibv_qp* create_qp(ibv_qp_init_attr_ex& wanted, uint32_t /*streams*/) {
  static auto* const create = efa_function<decltype(efadv_create_qp_ex)>("efadv_create_qp_ex");
  wanted.comp_mask |= IBV_QP_INIT_ATTR_PD;
  efadv_qp_init_attr own{.driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD};
  errno = EOPNOTSUPP;
  return create == nullptr ? nullptr : create(wanted.pd->context, &wanted, &own, sizeof own);
}

Transition transition(ibv_qp_state state, const Path& path) {
  Transition step = standard_transition(state, path);
  if (state == IBV_QPS_RTS && path.sets_rnr_retry) step.mask |= IBV_QP_RNR_RETRY;
  return step;
}

// A READ or WRITE has its remote address in that place.
void address(ibv_send_wr& request, const Destination& destination) {
  if (request.opcode == IBV_WR_SEND || request.opcode == IBV_WR_SEND_WITH_IMM)
    request.wr.ud = {destination.handle, destination.number, datagram_qkey};
}

void set_destination(ibv_qp_ex* qp, const Destination& destination) {
  ibv_wr_set_ud_addr(qp, destination.handle, destination.number, datagram_qkey);
}

// The vendor error is the device's own status. Older providers call those that they do not know general
// errors.
ibv_wc_status status_of(const ibv_wc& completion) {
  const std::map<uint32_t, ibv_wc_status> later = {{7, IBV_WC_REM_ACCESS_ERR},
                                                   {14, IBV_WC_REM_OP_ERR},
                                                   {15, IBV_WC_RESP_TIMEOUT_ERR},
                                                   {18, IBV_WC_REM_INV_REQ_ERR}};
  return completion.status == IBV_WC_GENERAL_ERR && later.contains(completion.vendor_err)
             ? later.at(completion.vendor_err)
             : completion.status;
}

// The provider maps the device's statuses to the nearest of InfiniBand's, whose names then mislead.
const char* explain(const ibv_wc& completion) {
  switch (status_of(completion)) {
    case IBV_WC_REM_ACCESS_ERR:
      return "on EFA this means that the key or the address is not registered at the peer; see whether its "
             "process has ended";
    case IBV_WC_RESP_TIMEOUT_ERR:
      return "on EFA this means that the peer did not answer; check that its process lives, that the "
             "security "
             "group allows all traffic to and from itself, and that both are in one availability zone";
    case IBV_WC_RNR_RETRY_EXC_ERR:
      return "on EFA this means that the peer had no RECV posted, so its process is stalled or has failed";
    case IBV_WC_REM_OP_ERR:
      return "on EFA this means that the target holds no address handle for this end, so its process has "
             "probably ended";
    case IBV_WC_REM_INV_RD_REQ_ERR:
      return "on EFA this means that the destination QP does not exist or has failed, whatever the "
             "operation; "
             "see whether the peer's process has ended";
    case IBV_WC_REM_INV_REQ_ERR:
      return "on EFA this means that the peer's RECV was too short, or that the two devices' features "
             "differ; "
             "use one instance type and driver at both ends";
    case IBV_WC_REM_ABORT_ERR:
      return "on EFA this means that the peer reset the connection; see dmesg there";
    case IBV_WC_BAD_RESP_ERR:
      return "on EFA this means that the peer answered with a status that this device does not know; use one "
             "instance type and driver at both ends";
    case IBV_WC_LOC_QP_OP_ERR:
      return "on EFA this means a bad address handle, an operation that the device lacks, or a fault in the "
             "QP; see dmesg";
    case IBV_WC_LOC_LEN_ERR:
      return "on EFA this means that the message was too long for the device or for the RECV; lower --size";
    case IBV_WC_WR_FLUSH_ERR:
      return "on EFA this means that the QP had failed or was being destroyed; see dmesg";
    default:
      return nullptr;
  }
}

const RegisterTransport scalable_reliable_datagram({
    .name = "srd",
    .qp_type = IBV_QPT_DRIVER,
    .operations = {Op::write, Op::read, Op::send, Op::write_imm, Op::send_imm},
    .reliable = true,
    .ordered = false,
    .connected = false,
    .has_read_depth = false,
    .chooses_own_path = true,
    .rdma_has_one_sge = true,
    .replaces_rc = true,
    .needs_wr_api = {Op::write, Op::read, Op::write_imm},
    .needs = "an AWS EFA, and libefa of rdma-core 26 or later",
    .query = query,
    .create_qp = create_qp,
    .transition = transition,
    .address = address,
    .set_destination = set_destination,
    .explain = explain,
});

}  // namespace
}  // namespace rdmabench::srd
