// DC: initiators that reach any target.
#include <infiniband/mlx5dv.h>

#include "tests/simnic/timing_fixture.hpp"

namespace simnic_test {
namespace {

constexpr uint64_t dc_key = 0xfedcba9876543210;

class Dc : public Timing {
 protected:
  void TearDown() override {
    destroy_ends();
    if (srq) ibv_destroy_srq(srq);
    Timing::TearDown();
  }

  ibv_qp* create_dc(ibv_qp_init_attr_ex wanted, mlx5dv_dc_type type, uint8_t log_streams = 0) {
    wanted.qp_type = IBV_QPT_DRIVER;
    mlx5dv_qp_init_attr vendor{.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC, .dc_init_attr = {type, {dc_key}}};
    if (log_streams > 0) {
      vendor.comp_mask |= MLX5DV_QP_INIT_ATTR_MASK_DCI_STREAMS;
      vendor.dc_init_attr.dci_streams = {log_streams, 0};
    }
    return mlx5dv_create_qp(context, &wanted, &vendor);
  }

  static int move(End& end, ibv_qp_state state, int mask) {
    ibv_qp_attr attributes{.qp_state = state,
                           .path_mtu = IBV_MTU_1024,
                           .ah_attr = {.port_num = 1},
                           .min_rnr_timer = 1,
                           .port_num = 1};
    return ibv_modify_qp(end.qp, &attributes, IBV_QP_STATE | mask);
  }

  End& new_target() {
    if (!context) open("connectx-ib");
    ibv_srq_init_attr sizes{.attr = {16, 1}};
    if (!srq) srq = ibv_create_srq(pd, &sizes);
    return create({.srq = srq, .create_qp = [this](ibv_qp_init_attr_ex& wanted) {
                     wanted.cap = {};
                     return create_dc(wanted, MLX5DV_DCTYPE_DCT);
                   }});
  }

  End& ready_target() {
    End& end = new_target();
    EXPECT_EQ(to_init(end) | move(end, IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER), 0);
    return end;
  }

  End& new_initiator(uint8_t log_streams = 0) {
    return create({.wr_operations = plain_operations | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
                   .cq = timed_cq(),
                   .create_qp = [this, log_streams](ibv_qp_init_attr_ex& wanted) {
                     wanted.cap.max_recv_wr = wanted.cap.max_recv_sge = 0;
                     return create_dc(wanted, MLX5DV_DCTYPE_DCI, log_streams);
                   }});
  }

  // Makes the DCI `a` and the DCT `b`.
  void ready_pair(uint8_t log_streams = 0) {
    b = &ready_target();
    a = &new_initiator(log_streams);
    a->peer = b->self;
    ibv_ah_attr address = address_of(*a);
    a->ah = ibv_create_ah(pd, &address);
    ASSERT_EQ(move(*a, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT), 0);
    ASSERT_EQ(move(*a, IBV_QPS_RTR, IBV_QP_PATH_MTU), 0);
    ASSERT_EQ(to_rts(*a), 0);
  }

  // A request for each target, which take the streams in turn.
  int build(const ibv_send_wr& wr, const std::vector<End*>& targets, uint16_t streams = 1) {
    return a->build(std::vector(targets.size(), wr), [&](ibv_qp_ex* qp, size_t index) {
      mlx5dv_wr_set_dc_addr_stream(mlx5dv_qp_ex_from_ibv_qp_ex(qp), a->ah, targets[index]->qp->qp_num, dc_key,
                                   index % streams);
    });
  }

  ibv_wc_status run_to(const End& target, ibv_wr_opcode opcode, uint64_t key = dc_key) {
    a->peer = target.self;
    EXPECT_EQ(a->build({a->request(opcode, 8)},
                       [&](ibv_qp_ex* qp, size_t) {
                         mlx5dv_wr_set_dc_addr(mlx5dv_qp_ex_from_ibv_qp_ex(qp), a->ah, target.qp->qp_num,
                                               key);
                       }),
              0);
    return a->wait().status;
  }

  ibv_srq* srq = nullptr;
};

TEST_F(Dc, OnlyAProfileWithItAnswers) {
  open();
  mlx5dv_context answer{.comp_mask = MLX5DV_CONTEXT_MASK_DCI_STREAMS | MLX5DV_CONTEXT_MASK_SWP};
  EXPECT_EQ(mlx5dv_query_device(context, &answer), EOPNOTSUPP);
  EXPECT_EQ(create_dc({}, MLX5DV_DCTYPE_DCI), nullptr);
  EXPECT_EQ(errno, EOPNOTSUPP);
  close_device();
  open("connectx-ib");
  ASSERT_EQ(mlx5dv_query_device(context, &answer), 0);
  EXPECT_EQ(answer.comp_mask, MLX5DV_CONTEXT_MASK_DCI_STREAMS);
  EXPECT_EQ(answer.dci_streams_caps.max_log_num_concurent, 4);
}

TEST_F(Dc, CreationRefusesTheWrongQueues) {
  ready_pair();
  ibv_qp_init_attr_ex wanted{.send_cq = a->cq, .recv_cq = a->cq, .comp_mask = IBV_QP_INIT_ATTR_PD, .pd = pd};
  EXPECT_EQ(create_dc(wanted, MLX5DV_DCTYPE_DCT), nullptr) << "no SRQ";
  EXPECT_EQ(create_dc(wanted, MLX5DV_DCTYPE_DCI, 5), nullptr) << "too many streams";
  wanted.cap = {.max_recv_wr = 1};
  EXPECT_EQ(create_dc(wanted, MLX5DV_DCTYPE_DCI), nullptr);
  wanted.srq = srq;
  wanted.cap = {.max_send_wr = 1};
  EXPECT_EQ(create_dc(wanted, MLX5DV_DCTYPE_DCT), nullptr);
}

TEST_F(Dc, EachKindHasItsOwnTransitions) {
  End& target = new_target();
  ASSERT_EQ(to_init(target), 0);
  expect_broken(29, [&] { EXPECT_EQ(to_rtr(target), EINVAL); });
  EXPECT_EQ(target.qp->qp_num, 0);
  ASSERT_EQ(move(target, IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER), 0);
  EXPECT_NE(target.qp->qp_num, 0);
  expect_broken(29, [&] { EXPECT_EQ(to_rts(target), EINVAL); });
  expect_broken(29, [&] { EXPECT_EQ(to_init(new_initiator()), EINVAL); });
}

TEST_F(Dc, OneInitiatorTakesRcsOperationsToAnyTarget) {
  ready_pair();
  for (End* target : {b, &ready_target()}) {
    a->memory[0] = 7;
    ASSERT_EQ(target->post_receive(8), 0);
    ASSERT_EQ(run_to(*target, IBV_WR_SEND), IBV_WC_SUCCESS);
    EXPECT_EQ(target->wait().qp_num, target->qp->qp_num);
    ASSERT_EQ(run_to(*target, IBV_WR_ATOMIC_FETCH_AND_ADD), IBV_WC_SUCCESS);
    ASSERT_EQ(run_to(*target, IBV_WR_RDMA_READ), IBV_WC_SUCCESS);
    EXPECT_EQ(a->memory[0]++, 8);
    ASSERT_EQ(run_to(*target, IBV_WR_RDMA_WRITE), IBV_WC_SUCCESS);
    EXPECT_EQ(target->memory[0], 9);
  }
}

TEST_F(Dc, ARequestNeedsTheBuildersAStreamAndTheKey) {
  ready_pair(1);
  const ibv_send_wr wr = a->request(IBV_WR_RDMA_WRITE, 8);
  expect_broken(26, [&] { EXPECT_EQ(a->post(wr), EINVAL); });
  expect_broken(10, [&] { EXPECT_EQ(b->post(wr), EINVAL); });
  expect_broken(39, [&] { EXPECT_EQ(a->post_receive(8), EINVAL); });
  expect_broken(44, [&] { EXPECT_EQ(build(wr, {b, b, b}, 3), EINVAL); });
  expect_broken(
      42, [&] { EXPECT_EQ(run_to(*b, IBV_WR_RDMA_WRITE, dc_key ^ 1ULL << 40), IBV_WC_REM_ACCESS_ERR); });
  EXPECT_EQ(run_to(*b, IBV_WR_RDMA_WRITE), IBV_WC_WR_FLUSH_ERR);
}

TEST_F(Dc, AnAnomalyCanNameIt) {
  open(R"({"like": "connectx-ib", "anomalies": [{"when": {"transport": "dc"}, "fails": true}]})");
  connect_pair();
  EXPECT_EQ(a->run(IBV_WR_RDMA_WRITE, 8), IBV_WC_SUCCESS);
  ready_pair();
  EXPECT_EQ(run_to(*b, IBV_WR_RDMA_WRITE), IBV_WC_GENERAL_ERR);
}

// This DCI has no streams, so it ignores their numbers.
TEST_F(Dc, EachChangeOfTargetCostsAReconnection) {
  open_timed(R"({"transports": ["dc"], "dc_reconnect_ns": 1000000, "link_gbps": 8})");
  ready_pair();
  End* other = &ready_target();
  post_timed(
      [&] { return build(a->request(IBV_WR_RDMA_WRITE, 1000), {b, b, other, other, b}, /*streams=*/2); });
  expect_completions(1'001'000, {1000, 1'001'000, 1000, 1'001'000});
}

TEST_F(Dc, EachStreamKeepsItsTargetAndReconnectsByItself) {
  open_timed(R"({"transports": ["dc"], "dci_streams": 2, "dc_reconnect_ns": 1000000})");
  ready_pair(1);
  End* other = &ready_target();
  post_timed([&] { return build(a->request(IBV_WR_RDMA_WRITE, 8), {b, other, b, other, other, b}, 2); });
  expect_completions(1'000'000, {0, 0, 0, 1'000'000, 0});
}

TEST_F(Dc, ThousandsOfTargetsTakeOneEntryOfTheQpCache) {
  ready_pair();
  for (int count = 0; count < 2000; ++count)
    ASSERT_EQ(run_to(ready_target(), IBV_WR_RDMA_WRITE), IBV_WC_SUCCESS);
  EXPECT_EQ(counter("qp_cache_misses"), 1);
}

}  // namespace
}  // namespace simnic_test
