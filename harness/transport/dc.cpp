// The dynamically connected transport of mlx5. An initiator (DCI) connects to whichever target (DCT) a
// request names.

#include <algorithm>
#include <bit>

#include "abi/mlx5dv.hpp"
#include "harness/transport/transport.hpp"
#include "harness/transport/vendor_library.hpp"

namespace rdmabench::dc {
namespace {

// The keys of the regions protect the memory. This one only keeps out the initiators of other programs.
constexpr uint64_t access_key = 0x72646d6162656e63;

template <typename Function>
Function* mlx5_function(const char* name, const char* version) {
  return vendor_function<Function>("libmlx5.so.1", name, version);
}

std::optional<TransportLimits> query(ibv_context* context) {
  auto* query_device =
      mlx5_function<int(ibv_context*, mlx5_abi::Context*)>("mlx5dv_query_device", "MLX5_1.0");
  mlx5_abi::Context device{.comp_mask = mlx5_abi::asks_streams | mlx5_abi::asks_read_depths};
  if (query_device == nullptr || query_device(context, &device) != 0) return std::nullopt;
  TransportLimits limits;
  if ((device.comp_mask & mlx5_abi::asks_streams) != 0)
    limits.max_streams = 1 << std::min<int>(device.max_log_streams, 16);
  if ((device.comp_mask & mlx5_abi::asks_read_depths) != 0)
    limits.max_reads = static_cast<int64_t>(std::ranges::min(device.dc_read_depths));
  return limits;
}

ibv_qp* create(ibv_qp_init_attr_ex& wanted, mlx5dv_qp_init_attr own) {
  static auto* const create_qp = mlx5_function<decltype(mlx5dv_create_qp)>("mlx5dv_create_qp", "MLX5_1.3");
  wanted.comp_mask |= IBV_QP_INIT_ATTR_PD;
  own.comp_mask |= MLX5DV_QP_INIT_ATTR_MASK_DC;
  errno = EOPNOTSUPP;
  return create_qp == nullptr ? nullptr : create_qp(wanted.pd->context, &wanted, &own);
}

// The QP's context is the vendor's part of it, so that set_destination() need not look that up.
ibv_qp* create_initiator(ibv_qp_init_attr_ex& wanted, uint32_t streams) {
  static auto* const vendor_part =
      mlx5_function<decltype(mlx5dv_qp_ex_from_ibv_qp_ex)>("mlx5dv_qp_ex_from_ibv_qp_ex", "MLX5_1.10");
  errno = EOPNOTSUPP;
  if (vendor_part == nullptr) return nullptr;
  if (wanted.send_ops_flags == 0) wanted.send_ops_flags = IBV_QP_EX_WITH_SEND;
  wanted.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  mlx5dv_qp_init_attr own{.dc_init_attr = {.dc_type = MLX5DV_DCTYPE_DCI}};
  if (streams > 1) {
    own.comp_mask = mlx5_abi::gives_streams;
    own.dc_init_attr.dct_access_key = std::bit_cast<uint64_t>(
        mlx5_abi::Streams{.log_concurrent = static_cast<uint8_t>(std::countr_zero(streams))});
  }
  ibv_qp* qp = create(wanted, own);
  if (qp != nullptr) qp->qp_context = vendor_part(ibv_qp_to_qp_ex(qp));
  return qp;
}

ibv_qp* create_target(ibv_qp_init_attr_ex& wanted, uint32_t /*streams*/) {
  mlx5dv_qp_init_attr own{.dc_init_attr = {.dc_type = MLX5DV_DCTYPE_DCT}};
  own.dc_init_attr.dct_access_key = access_key;
  return create(wanted, own);
}

Transition with_only(int mask, ibv_qp_state state, const Path& path) {
  return {standard_transition(state, path).attributes, IBV_QP_STATE | mask};
}

// The attributes are RC's, but each kind takes only some, and the kernel refuses any other mask.
Transition initiator_transition(ibv_qp_state state, const Path& path) {
  return with_only(state == IBV_QPS_INIT  ? IBV_QP_PKEY_INDEX | IBV_QP_PORT
                   : state == IBV_QPS_RTR ? IBV_QP_PATH_MTU | IBV_QP_AV
                                          : IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                                IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC,
                   state, path);
}

Transition target_transition(ibv_qp_state state, const Path& path) {
  if (state == IBV_QPS_RTS) return {};
  return with_only(state == IBV_QPS_INIT ? IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS
                                         : IBV_QP_PATH_MTU | IBV_QP_AV | IBV_QP_MIN_RNR_TIMER,
                   state, path);
}

// Libraries without streams lack the second call.
void set_destination(ibv_qp_ex* qp, const Destination& destination) {
  auto* own = static_cast<mlx5dv_qp_ex*>(qp->qp_base.qp_context);
  if (destination.stream == 0)
    return mlx5dv_wr_set_dc_addr(own, destination.handle, destination.number, access_key);
  static_cast<mlx5_abi::Builders*>(qp->qp_base.qp_context)
      ->wr_set_dc_addr_stream(own, destination.handle, destination.number, access_key, destination.stream);
}

const std::set<Op> operations = {Op::write,    Op::read,      Op::send,        Op::write_imm,
                                 Op::send_imm, Op::fetch_add, Op::compare_swap};

const RegisterTransport dynamically_connected({
    .name = "dc",
    .qp_type = IBV_QPT_DRIVER,
    .operations = operations,
    .reliable = true,
    .connected = false,
    .mlx5_address_bytes = 48,
    .needs_wr_api = operations,
    .needs = "an mlx5 card that has DC, and libmlx5 of rdma-core 24 or later",
    .query = query,
    .create_qp = create_initiator,
    .transition = initiator_transition,
    .responder = Responder{.qp_type = IBV_QPT_DRIVER,
                           .create_qp = create_target,
                           .transition = target_transition,
                           .number = [](ibv_srq* /*srq*/, ibv_qp* target) { return target->qp_num; }},
    .set_destination = set_destination,
});

}  // namespace
}  // namespace rdmabench::dc
