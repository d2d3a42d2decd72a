#include "tests/cards/selftest/srd_rig.hpp"

namespace cards::selftest {

ibv_qp* create_srd(const Rig& rig, uint64_t operations, ibv_comp_channel* channel) {
  constexpr int depth = 128;
  ibv_qp_init_attr_ex attributes{
      .send_cq = must(ibv_create_cq(rig.context, depth, nullptr, nullptr, 0), "ibv_create_cq"),
      .recv_cq = must(ibv_create_cq(rig.context, depth, nullptr, channel, 0), "ibv_create_cq"),
      .cap = {depth, depth, 2, 2, 32},
      .qp_type = IBV_QPT_DRIVER,
      .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
      .pd = rig.pd,
      .send_ops_flags = operations};
  efadv_qp_init_attr driver{.driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD};
  return efadv_create_qp_ex(rig.context, &attributes, &driver, sizeof driver);
}

bool can_write_on_srd(const Rig& rig) {
  return create_srd(rig, writes) != nullptr;
}

ibv_ah* handle_of(const Rig& rig, ibv_ah_attr address) {
  return must(ibv_create_ah(rig.pd, &address), "ibv_create_ah");
}

SrdQp::SrdQp(const Rig& own, uint64_t operations, uint8_t rnr_retry, ibv_comp_channel* channel) : rig(own) {
  ibv_qp* qp = must(create_srd(rig, operations, channel), "efadv_create_qp_ex");
  sends = {qp, qp->send_cq};
  receives = {qp, qp->recv_cq};
  const ibv_qp_attr attributes{.qkey = qkey, .port_num = 1, .rnr_retry = rnr_retry};
  must(enter(qp, IBV_QPS_INIT, attributes, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY) == 0 &&
           enter(qp, IBV_QPS_RTR, attributes, 0) == 0 &&
           enter(qp, IBV_QPS_RTS, attributes, IBV_QP_SQ_PSN | IBV_QP_RNR_RETRY) == 0,
       "ibv_modify_qp");
}

void SrdQp::post(ibv_wr_opcode opcode, uint32_t length, const std::function<void(SrdRequest&)>& spoil) {
  if (ah == nullptr) ah = handle_of(rig, rig.own_address());
  SrdRequest request{.local = {rig.address(0), length, rig.mr->lkey},
                     .remote_address = rig.address(target_at),
                     .rkey = rig.mr->rkey,
                     .ah = ah,
                     .destination = sends.qp->qp_num};
  if (spoil) spoil(request);
  ibv_qp_ex* qp = ibv_qp_to_qp_ex(sends.qp);
  ibv_wr_start(qp);
  qp->wr_id = request.id;
  qp->wr_flags = IBV_SEND_SIGNALED;
  const uint32_t immediate = htobe32(request.id);
  if (opcode == IBV_WR_SEND) ibv_wr_send(qp);
  if (opcode == IBV_WR_SEND_WITH_IMM) ibv_wr_send_imm(qp, immediate);
  if (opcode == IBV_WR_RDMA_READ) ibv_wr_rdma_read(qp, request.rkey, request.remote_address);
  if (opcode == IBV_WR_RDMA_WRITE) ibv_wr_rdma_write(qp, request.rkey, request.remote_address);
  if (opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
    ibv_wr_rdma_write_imm(qp, request.rkey, request.remote_address, immediate);
  if (request.is_inline) {
    ibv_wr_set_inline_data(qp, reinterpret_cast<void*>(request.local.addr), request.local.length);
  } else {
    ibv_wr_set_sge_list(qp, 1, &request.local);
  }
  ibv_wr_set_ud_addr(qp, request.ah, request.destination, request.key);
  must(ibv_wr_complete(qp) == 0, "ibv_wr_complete");
}

uint32_t SrdQp::outcome(ibv_wr_opcode opcode, uint32_t length,
                        const std::function<void(SrdRequest&)>& spoil) {
  post(opcode, length, spoil);
  return next_completion(sends).vendor_err;
}

}  // namespace cards::selftest
