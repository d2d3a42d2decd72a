// DC on the emulated ConnectX.

#include <infiniband/mlx5dv.h>

#include "tests/cards/selftest/rig.hpp"

namespace cards::selftest {
namespace {

constexpr uint64_t dc_key = 0x1122334455667788;
constexpr int dct_init_mask = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
constexpr int dct_rtr_mask = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER;

ibv_cq* new_cq(const Rig& rig) {
  return must(ibv_create_cq(rig.context, 64, nullptr, nullptr, 0), "ibv_create_cq");
}

ibv_srq* new_srq(const Rig& rig) {
  ibv_srq_init_attr attributes{.attr = {.max_wr = 4, .max_sge = 1}};
  return must(ibv_create_srq(rig.pd, &attributes), "ibv_create_srq");
}

ibv_qp* create_dct(const Rig& rig, ibv_cq* cq, ibv_srq* srq) {
  ibv_qp_init_attr_ex attributes{.send_cq = cq,
                                 .recv_cq = cq,
                                 .srq = srq,
                                 .qp_type = IBV_QPT_DRIVER,
                                 .comp_mask = IBV_QP_INIT_ATTR_PD,
                                 .pd = rig.pd};
  mlx5dv_qp_init_attr driver{.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC};
  driver.dc_init_attr.dc_type = MLX5DV_DCTYPE_DCT;
  driver.dc_init_attr.dct_access_key = dc_key;
  return mlx5dv_create_qp(rig.context, &attributes, &driver);
}

End ready_dct(const Rig& rig, ibv_cq* cq, int rights = remote_rights) {
  const End end{must(create_dct(rig, cq, new_srq(rig)), "creating a DCT"), cq};
  ibv_qp_attr attributes = rig.route_to(0);
  attributes.qp_access_flags = rights;
  must(enter(end.qp, IBV_QPS_INIT, attributes, dct_init_mask) == 0 &&
           enter(end.qp, IBV_QPS_RTR, attributes, dct_rtr_mask) == 0,
       "ibv_modify_qp");
  return end;
}

ibv_qp* create_dci(const Rig& rig, std::optional<mlx5dv_dci_streams> streams = {}, uint32_t receives = 0) {
  ibv_cq* cq = new_cq(rig);
  ibv_qp_init_attr_ex attributes{
      .send_cq = cq,
      .recv_cq = cq,
      .cap = {16, receives, 1, receives, 0},
      .qp_type = IBV_QPT_DRIVER,
      .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
      .pd = rig.pd,
      .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | IBV_QP_EX_WITH_SEND |
                        IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD};
  mlx5dv_qp_init_attr driver{.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC};
  driver.dc_init_attr.dc_type = MLX5DV_DCTYPE_DCI;
  if (streams) {
    driver.comp_mask |= MLX5DV_QP_INIT_ATTR_MASK_DCI_STREAMS;
    driver.dc_init_attr.dci_streams = *streams;
  }
  return mlx5dv_create_qp(rig.context, &attributes, &driver);
}

End ready_dci(const Rig& rig, std::optional<mlx5dv_dci_streams> streams = {}) {
  ibv_qp* qp = must(create_dci(rig, streams), "creating a DCI");
  const ibv_qp_attr attributes = rig.route_to(0);
  must(enter(qp, IBV_QPS_INIT, attributes, IBV_QP_PKEY_INDEX | IBV_QP_PORT) == 0 &&
           enter(qp, IBV_QPS_RTR, attributes, IBV_QP_PATH_MTU) == 0 &&
           enter(qp, IBV_QPS_RTS, attributes,
                 IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                     IBV_QP_MAX_QP_RD_ATOMIC) == 0,
       "ibv_modify_qp");
  return {qp, qp->send_cq};
}

struct DcRequest {
  ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE;
  uint32_t length = 8;
  uint64_t key = dc_key;
  uint16_t stream = 0;
};

class Dc : public CardTest {
 protected:
  Dc() {
    ibv_ah_attr address = rig.own_address();
    ah_ = must(ibv_create_ah(rig.pd, &address), "ibv_create_ah");
  }

  ibv_wc_status outcome(const End& initiator, uint32_t target, const DcRequest& request = {}) const {
    ibv_qp_ex* qp = ibv_qp_to_qp_ex(initiator.qp);
    const uint64_t address = rig.address(target_at);
    ibv_wr_start(qp);
    qp->wr_flags = IBV_SEND_SIGNALED;
    if (request.opcode == IBV_WR_SEND) ibv_wr_send(qp);
    if (request.opcode == IBV_WR_RDMA_WRITE) ibv_wr_rdma_write(qp, rig.mr->rkey, address);
    if (request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) ibv_wr_rdma_write_imm(qp, rig.mr->rkey, address, 42);
    if (request.opcode == IBV_WR_RDMA_READ) ibv_wr_rdma_read(qp, rig.mr->rkey, address);
    if (request.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) ibv_wr_atomic_fetch_add(qp, rig.mr->rkey, address, 5);
    mlx5dv_wr_set_dc_addr_stream(mlx5dv_qp_ex_from_ibv_qp_ex(qp), ah_, target, request.key, request.stream);
    ibv_wr_set_sge(qp, rig.mr->lkey, rig.address(0), request.length);
    must(ibv_wr_complete(qp) == 0, "ibv_wr_complete");
    return next_status(initiator);
  }

  const End dct = ready_dct(rig, new_cq(rig));
  const End dci = ready_dci(rig);
  const uint32_t number = dct.qp->qp_num;

 private:
  ibv_ah* ah_;
};

TEST_F(Dc, CarriesRcsOperations) {
  EXPECT_EQ(outcome(dci, number, {.length = 3000}), IBV_WC_SUCCESS);
  EXPECT_TRUE(rig.has_arrived(3000));
  EXPECT_EQ(outcome(dci, number, {IBV_WR_ATOMIC_FETCH_AND_ADD}), IBV_WC_SUCCESS);
  EXPECT_EQ(rig.memory[0], 1);
  EXPECT_EQ(outcome(dci, number, {IBV_WR_RDMA_READ}), IBV_WC_SUCCESS);
  EXPECT_EQ(rig.memory[0], 6);
  for (int each = 0; each < 2; ++each) rig.post_receive(dct, 8);
  EXPECT_EQ(outcome(dci, number, {IBV_WR_SEND}), IBV_WC_SUCCESS);
  EXPECT_EQ(next_completion(dct).qp_num, number);
  EXPECT_EQ(outcome(dci, number, {IBV_WR_RDMA_WRITE_WITH_IMM}), IBV_WC_SUCCESS);
  EXPECT_EQ(next_completion(dct).imm_data, 42);
  EXPECT_NE(ibv_query_qp_data_in_order(dct.qp, IBV_WR_RDMA_WRITE, 0), 0);
}

TEST_F(Dc, OneInitiatorReachesThousandsOfTargets) {
  for (int each = 0; each < 2000; ++each) {
    const End target = ready_dct(rig, dct.cq);
    rig.post_receive(target, 8);
    ASSERT_EQ(outcome(dci, target.qp->qp_num, {IBV_WR_SEND}), IBV_WC_SUCCESS);
    ASSERT_EQ(next_completion(target).qp_num, target.qp->qp_num);
  }
}

TEST_F(Dc, TargetHasItsNumberOnlyInRtrAndGoesNoFurther) {
  ibv_qp* qp = create_dct(rig, dct.cq, new_srq(rig));
  const ibv_qp_attr attributes = rig.route_to(0);
  EXPECT_EQ(enter(qp, IBV_QPS_INIT, attributes, dct_init_mask & ~IBV_QP_ACCESS_FLAGS), EINVAL);
  expect_broken_rule("without the attributes");
  EXPECT_EQ(enter(qp, IBV_QPS_INIT, attributes, dct_init_mask), 0);
  EXPECT_EQ(qp->qp_num, 0);
  EXPECT_THROW(state_of(qp), std::runtime_error);
  EXPECT_EQ(enter(qp, IBV_QPS_RTR, attributes, dct_rtr_mask | IBV_QP_MAX_DEST_RD_ATOMIC), EINVAL);
  expect_broken_rule("needless");
  EXPECT_EQ(enter(qp, IBV_QPS_RTR, attributes, dct_rtr_mask), 0);
  EXPECT_NE(qp->qp_num, 0);
  for (const ibv_qp_state state : {IBV_QPS_RTS, IBV_QPS_ERR, IBV_QPS_RESET}) {
    EXPECT_EQ(enter(qp, state, attributes, 0), EINVAL);
    expect_broken_rule("which this card cannot");
  }
}

TEST_F(Dc, TargetNeedsAnSrqAndInitiatorHasNoReceivesOrRights) {
  EXPECT_EQ(create_dct(rig, dct.cq, nullptr), nullptr);
  expect_broken_rule("a DCT has no SRQ");
  EXPECT_EQ(create_dci(rig, {}, 1), nullptr);
  expect_broken_rule("a DCI is given a receive queue");
  EXPECT_EQ(enter(create_dci(rig), IBV_QPS_INIT, rig.route_to(0), dct_init_mask), EINVAL);
  expect_broken_rule("needless");
}

TEST_F(Dc, WrongKeyEndsTheInitiatorAndNotTheTarget) {
  EXPECT_EQ(outcome(dci, number, {.key = dc_key ^ uint64_t{1} << 63}), IBV_WC_REM_ACCESS_ERR);
  expect_broken_rule("the wrong DC key");
  EXPECT_EQ(outcome(dci, number), IBV_WC_WR_FLUSH_ERR);
  EXPECT_EQ(outcome(ready_dci(rig), number), IBV_WC_SUCCESS);
}

TEST_F(Dc, TargetWithoutTheRightOrAReceiveAndNoTargetAtAll) {
  EXPECT_EQ(outcome(dci, ready_dct(rig, dct.cq, IBV_ACCESS_REMOTE_READ).qp->qp_num), IBV_WC_REM_INV_REQ_ERR);
  expect_broken_rule("does not allow");
  EXPECT_EQ(outcome(ready_dci(rig), number, {IBV_WR_SEND}), IBV_WC_RNR_RETRY_EXC_ERR);
  EXPECT_EQ(outcome(ready_dci(rig), rig.looped().qp->qp_num), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Dc, FailedStreamIsFlushedUntilItIsResetAndEnoughOfThemEndTheInitiator) {
  const End streamed = ready_dci(rig, mlx5dv_dci_streams{.log_num_concurent = 2, .log_num_errored = 1});
  const auto fail = [&](uint16_t stream) {
    EXPECT_EQ(outcome(streamed, number, {.key = 0, .stream = stream}), IBV_WC_REM_ACCESS_ERR);
    expect_broken_rule("the wrong DC key");
  };
  fail(3);
  EXPECT_EQ(outcome(streamed, number, {.stream = 3}), IBV_WC_WR_FLUSH_ERR);
  EXPECT_EQ(outcome(streamed, number, {.stream = 0}), IBV_WC_SUCCESS);
  EXPECT_EQ(mlx5dv_dci_stream_id_reset(streamed.qp, 3), 0);
  EXPECT_EQ(outcome(streamed, number, {.stream = 3}), IBV_WC_SUCCESS);
  fail(1);
  EXPECT_EQ(state_of(streamed.qp), IBV_QPS_RTS);
  fail(2);
  EXPECT_EQ(state_of(streamed.qp), IBV_QPS_ERR);
}

TEST_F(Dc, StreamBeyondTheInitiators) {
  EXPECT_EQ(outcome(ready_dci(rig, mlx5dv_dci_streams{2, 0}), number, {.stream = 4}), IBV_WC_LOC_QP_OP_ERR);
  expect_broken_rule("names stream 4");
}

TEST(DcSetting, AnOlderCardLacksStreamsOrDc) {
  expect_with_setting("CARD_LACKS", "streams", [] {
    const Rig rig;
    mlx5dv_context abilities{.comp_mask = MLX5DV_CONTEXT_MASK_DCI_STREAMS};
    EXPECT_EQ(mlx5dv_query_device(rig.context, &abilities), 0);
    EXPECT_EQ(abilities.dci_streams_caps.max_log_num_concurent, 0);
    EXPECT_EQ(create_dci(rig, mlx5dv_dci_streams{}), nullptr);
    EXPECT_NE(create_dci(rig), nullptr);
  });
  expect_with_setting("CARD_LACKS", "dc", [] {
    const Rig rig;
    EXPECT_EQ(create_dci(rig), nullptr);
    EXPECT_EQ(errno, EOPNOTSUPP);
    EXPECT_EQ(create_dct(rig, new_cq(rig), new_srq(rig)), nullptr);
  });
}

}  // namespace
}  // namespace cards::selftest
