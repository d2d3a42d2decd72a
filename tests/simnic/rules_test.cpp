// Each hardware rule, broken on purpose.
#include <fcntl.h>

#include "tests/simnic/fixture.hpp"

namespace simnic_test {
namespace {

class Rule : public Simnic {
 protected:
  void expect_completion(int rule, const ibv_send_wr& wr, ibv_wc_status status) {
    expect_broken(rule, [&] { EXPECT_EQ(a->run(wr), status); });
  }

  // Leaves `a` in INIT, aimed at a connected `b`.
  void half_connect(const Settings& settings = {}) {
    a = &create(settings);
    b = &create(settings);
    connect(*b, a->self);
    a->peer = b->self;
    ASSERT_EQ(to_init(*a), 0);
  }
};

TEST_F(Rule, 1_ASlotIsHeldUntilItsCompletionIsPolled) {
  connect_pair({.depth = 1});
  const ibv_send_wr wr = a->request(IBV_WR_RDMA_WRITE, 8);
  ASSERT_EQ(a->post(wr), 0);
  EXPECT_FALSE(b->poll_once());  // carries the request out
  expect_broken(1, [&] { EXPECT_EQ(a->post(wr), ENOMEM); });
  EXPECT_EQ(a->wait().status, IBV_WC_SUCCESS);
  EXPECT_EQ(a->post(wr), 0);
  ASSERT_EQ(b->post_receive(8), 0);
  expect_broken(1, [&] { EXPECT_EQ(b->post_receive(8), ENOMEM); });
}

TEST_F(Rule, 2_UnsignalledRequestsAreRetiredOnlyByALaterCompletion) {
  connect_pair({.depth = 2});
  ibv_send_wr silent = a->request(IBV_WR_RDMA_WRITE, 8);
  silent.send_flags = 0;
  ASSERT_EQ(a->post(silent), 0);
  ASSERT_EQ(a->run(IBV_WR_RDMA_WRITE, 8), IBV_WC_SUCCESS);
  ASSERT_EQ(a->post(silent), 0);
  ASSERT_EQ(a->post(silent), 0);
  EXPECT_FALSE(a->poll_once());
  expect_broken(2, [&] { EXPECT_EQ(a->post(silent), ENOMEM); });
}

TEST_F(Rule, 5_APostlistFailsPartWay) {
  connect_pair({.depth = 1});
  ibv_send_wr second = a->request(IBV_WR_RDMA_WRITE, 8);
  ibv_send_wr first = second;
  first.next = &second;
  ibv_send_wr* bad = nullptr;
  expect_broken(5, [&] { EXPECT_EQ(ibv_post_send(a->qp, &first, nullptr), EINVAL); });
  expect_broken(2, [&] { EXPECT_EQ(ibv_post_send(a->qp, &first, &bad), ENOMEM); });
  EXPECT_EQ(a->wait().status, IBV_WC_SUCCESS);
  EXPECT_FALSE(a->poll_once());
  EXPECT_EQ(ibv_post_send(a->qp, &second, &bad), 0);
  EXPECT_EQ(bad, &second);  // from the failure: success leaves it alone
}

TEST_F(Rule, 6_BuffersAreReadLate) {
  connect_pair();
  ASSERT_EQ(a->post(a->request(IBV_WR_RDMA_WRITE, 64)), 0);
  a->memory[63] = 5;
  expect_broken(6, [&] { EXPECT_EQ(a->wait().status, IBV_WC_SUCCESS); });
  EXPECT_EQ(b->memory[63], 5);
  ASSERT_EQ(a->post(a->request(IBV_WR_RDMA_WRITE, 64)), 0);
  ibv_dereg_mr(std::exchange(a->region, nullptr));
  expect_broken(6, [&] { EXPECT_EQ(a->wait().status, IBV_WC_LOC_PROT_ERR); });
}

TEST_F(Rule, 6_AnAddressHandleMustOutliveItsRequests) {
  connect_pair({.type = IBV_QPT_UD});
  ASSERT_EQ(a->post(a->request(IBV_WR_SEND, 8)), 0);
  ibv_destroy_ah(std::exchange(a->ah, nullptr));
  expect_broken(6, [&] { EXPECT_EQ(a->wait().status, IBV_WC_LOC_QP_OP_ERR); });
}

TEST_F(Rule, 8_AnOverrunRuinsTheCqAndRaisesAnEvent) {
  connect_pair({.cq_entries = 2});
  fcntl(context->async_fd, F_SETFL, O_NONBLOCK);
  ibv_async_event event{};
  EXPECT_EQ(ibv_get_async_event(context, &event), -1);
  for (int message = 0; message < 3; ++message) {
    ASSERT_EQ(b->post_receive(8), 0);
    ASSERT_EQ(a->post(a->request(IBV_WR_SEND, 8)), 0);
  }
  for (const End* end : {a, b}) {
    ibv_wc wc{};
    expect_broken(8, [&] { EXPECT_LT(ibv_poll_cq(end->cq, 1, &wc), 0); });
    EXPECT_LT(ibv_poll_cq(end->cq, 1, &wc), 0);
    ASSERT_EQ(ibv_get_async_event(context, &event), 0);
    EXPECT_EQ(event.event_type, IBV_EVENT_CQ_ERR);
    EXPECT_EQ(event.element.cq, end->cq);
    ibv_ack_async_event(&event);
  }
}

TEST_F(Rule, 10_TheTransportMustHaveTheOperation) {
  connect_pair({.type = IBV_QPT_UC});
  expect_completion(10, a->request(IBV_WR_RDMA_READ, 8), IBV_WC_LOC_QP_OP_ERR);
  connect_pair({.type = IBV_QPT_UD});
  expect_completion(10, a->request(IBV_WR_RDMA_WRITE, 8), IBV_WC_LOC_QP_OP_ERR);
}

TEST_F(Rule, 11_InlineDataMustFitTheQp) {
  connect_pair();
  ibv_send_wr wr = a->request(IBV_WR_RDMA_WRITE, 33);
  wr.send_flags |= IBV_SEND_INLINE;
  expect_broken(11, [&] { EXPECT_EQ(a->post(wr), ENOMEM); });
}

TEST_F(Rule, 13_ReadsCannotBeInline) {
  connect_pair();
  ibv_send_wr wr = a->request(IBV_WR_RDMA_READ, 8);
  wr.send_flags |= IBV_SEND_INLINE;
  expect_completion(13, wr, IBV_WC_LOC_QP_OP_ERR);
}

TEST_F(Rule, 15_AnEmptyMessageHasNoSge) {
  connect_pair();
  ibv_send_wr wr = a->request(IBV_WR_RDMA_WRITE, 0);
  wr.num_sge = 1;
  expect_completion(15, wr, IBV_WC_LOC_LEN_ERR);
}

TEST_F(Rule, 28_FeaturesAreOptionalAndProbingIsFree) {
  open("e810");
  connect_pair({.qp_rights = IBV_ACCESS_REMOTE_READ, .region_rights = IBV_ACCESS_LOCAL_WRITE});
  ibv_qp_init_attr wanted{
      .send_cq = a->cq, .recv_cq = a->cq, .cap = {1, 1, 1, 1, 101}, .qp_type = IBV_QPT_UC};
  EXPECT_EQ(ibv_create_qp(pd, &wanted), nullptr);
  wanted.qp_type = IBV_QPT_RC;
  ibv_qp* largest_inline = ibv_create_qp(pd, &wanted);
  ASSERT_NE(largest_inline, nullptr);
  ibv_destroy_qp(largest_inline);
  ++wanted.cap.max_inline_data;
  EXPECT_EQ(ibv_create_qp(pd, &wanted), nullptr);
  ibv_srq_init_attr srq{.attr = {1, 1}};
  EXPECT_EQ(ibv_create_srq(pd, &srq), nullptr);
  expect_completion(28, a->request(IBV_WR_ATOMIC_FETCH_AND_ADD, 8), IBV_WC_LOC_QP_OP_ERR);
  expect_broken(31, [&] { EXPECT_EQ(ibv_reg_mr(pd, a->memory.data(), 8, all_rights), nullptr); });
}

TEST_F(Rule, 29_TransitionsTakeExactlyTheirAttributes) {
  a = &create();
  ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT, .port_num = 1};
  const int most = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
  expect_broken(29, [&] { EXPECT_EQ(ibv_modify_qp(a->qp, &attributes, most), EINVAL); });
  expect_broken(29, [&] {
    EXPECT_EQ(ibv_modify_qp(a->qp, &attributes, most | IBV_QP_ACCESS_FLAGS | IBV_QP_QKEY), EINVAL);
  });
  expect_broken(29, [&] { EXPECT_EQ(to_rts(*a), EINVAL); });
}

TEST_F(Rule, 30_BothEndsMustBeReady) {
  End& fresh = create();
  expect_broken(30, [&] { EXPECT_EQ(fresh.post_receive(8), EINVAL); });
  half_connect();
  EXPECT_EQ(a->post_receive(8), 0);
  expect_broken(30, [&] { EXPECT_EQ(a->post(a->request(IBV_WR_SEND, 8)), ENOMEM); });
  expect_broken(30, [&] { EXPECT_EQ(b->run(IBV_WR_SEND, 8), IBV_WC_RETRY_EXC_ERR); });
}

TEST_F(Rule, 30_PsnsHave24BitsAndMustAgree) {
  half_connect();
  expect_broken(30, [&] { EXPECT_EQ(to_rtr(*a, [](ibv_qp_attr& rtr) { rtr.rq_psn = 1 << 24; }), EINVAL); });
  ASSERT_EQ(to_rtr(*a, [](ibv_qp_attr& rtr) { rtr.rq_psn = 5; }), 0);
  expect_broken(30, [&] { EXPECT_EQ(b->run(IBV_WR_RDMA_WRITE, 8), IBV_WC_RETRY_EXC_ERR); });
}

TEST_F(Rule, 31_RemoteAccessNeedsTheRightOnQpAndRegion) {
  connect_pair({}, {.qp_rights = IBV_ACCESS_REMOTE_READ});
  expect_completion(31, a->request(IBV_WR_RDMA_WRITE, 8), IBV_WC_REM_ACCESS_ERR);
  connect_pair({}, {.region_rights = IBV_ACCESS_LOCAL_WRITE});
  expect_completion(31, a->request(IBV_WR_RDMA_READ, 8), IBV_WC_REM_ACCESS_ERR);
  expect_broken(31,
                [&] { EXPECT_EQ((ibv_reg_mr)(pd, a->memory.data(), 8, IBV_ACCESS_REMOTE_WRITE), nullptr); });
}

TEST_F(Rule, 31_KeysMustCoverTheBytes) {
  connect_pair();
  a->peer.address += buffer_bytes - 7;
  expect_completion(31, a->request(IBV_WR_RDMA_WRITE, 8), IBV_WC_REM_ACCESS_ERR);
  connect_pair();
  a->peer.rkey = b->region->lkey;
  expect_completion(31, a->request(IBV_WR_RDMA_WRITE, 8), IBV_WC_REM_ACCESS_ERR);
  connect_pair();
  expect_completion(31, a->request(IBV_WR_RDMA_WRITE, buffer_bytes + 1), IBV_WC_LOC_PROT_ERR);
}

TEST_F(Rule, 32_ResponderDepthIsLimitedAndZeroDisablesReads) {
  half_connect();
  expect_broken(
      32, [&] { EXPECT_EQ(to_rtr(*a, [](ibv_qp_attr& rtr) { rtr.max_dest_rd_atomic = 129; }), EINVAL); });
  connect_pair({}, {.responder_reads = 0});
  expect_completion(32, a->request(IBV_WR_RDMA_READ, 8), IBV_WC_REM_INV_REQ_ERR);
}

TEST_F(Rule, 33_ReadDepthIsLimitedByBothEnds) {
  half_connect();
  ASSERT_EQ(to_rtr(*a), 0);
  a->settings.reads = 129;
  expect_broken(33, [&] { EXPECT_EQ(to_rts(*a), EINVAL); });
  connect_pair({.reads = 8}, {.responder_reads = 4});
  expect_completion(33, a->request(IBV_WR_RDMA_READ, 8), IBV_WC_REM_INV_REQ_ERR);
  connect_pair({.reads = 0});
  expect_completion(33, a->request(IBV_WR_RDMA_READ, 8), IBV_WC_LOC_QP_OP_ERR);
}

TEST_F(Rule, 34_PathMtuFitsThePortAndMatches) {
  open(R"({"mtu": 1024})");
  half_connect();
  expect_broken(
      34, [&] { EXPECT_EQ(to_rtr(*a, [](ibv_qp_attr& rtr) { rtr.path_mtu = IBV_MTU_2048; }), EINVAL); });
  ASSERT_EQ(to_rtr(*a, [](ibv_qp_attr& rtr) { rtr.path_mtu = IBV_MTU_512; }), 0);
  expect_broken(34, [&] { EXPECT_EQ(b->run(IBV_WR_RDMA_WRITE, 8), IBV_WC_RETRY_EXC_ERR); });
}

TEST_F(Rule, 36_RcRetriesUntilThereIsAReceive) {
  connect_pair({.rnr_retry = 2});
  expect_completion(36, a->request(IBV_WR_SEND, 8), IBV_WC_RNR_RETRY_EXC_ERR);
  EXPECT_EQ(counter("rnr_retries"), 2);
  connect_pair({.rnr_retry = 7});
  ASSERT_EQ(a->post(a->request(IBV_WR_RDMA_WRITE_WITH_IMM, 8)), 0);
  while (counter("rnr_retries") < 12) ASSERT_FALSE(a->poll_once());
  ASSERT_EQ(b->post_receive(0), 0);
  EXPECT_EQ(a->wait().status, IBV_WC_SUCCESS);
}

TEST_F(Rule, 37_UcAndUdDropSilentlyWithoutAReceive) {
  for (const ibv_qp_type type : {IBV_QPT_UC, IBV_QPT_UD}) {
    connect_pair({.type = type});
    EXPECT_EQ(a->run(IBV_WR_SEND, 8), IBV_WC_SUCCESS);
    ASSERT_EQ(b->post_receive(64), 0);
    EXPECT_FALSE(b->poll_once());
  }
  EXPECT_EQ(counter("out_of_buffer"), 2);
  EXPECT_EQ(counter("dropped_messages"), 2);
}

TEST_F(Rule, 38_ABadUcWriteSucceedsAndWritesNothing) {
  connect_pair({.type = IBV_QPT_UC});
  a->memory[0] = 1;
  ++a->peer.rkey;
  expect_completion(38, a->request(IBV_WR_RDMA_WRITE, 8), IBV_WC_SUCCESS);
  EXPECT_EQ(b->memory[0], 0);
}

TEST_F(Rule, 40_AUdMessageFitsOneMtu) {
  connect_pair({.type = IBV_QPT_UD});
  EXPECT_EQ(a->run(IBV_WR_SEND, 4096), IBV_WC_SUCCESS);
  expect_completion(40, a->request(IBV_WR_SEND, 4097), IBV_WC_LOC_LEN_ERR);
}

TEST_F(Rule, 41_AUdReceiveNeedsFortyMoreBytes) {
  connect_pair({.type = IBV_QPT_UD});
  ASSERT_EQ(b->post_receive(48), 0);
  ASSERT_EQ(b->post_receive(47), 0);
  ASSERT_EQ(a->run(IBV_WR_SEND, 8), IBV_WC_SUCCESS);
  EXPECT_FALSE(b->wait().wc_flags & IBV_WC_GRH);
  expect_completion(41, a->request(IBV_WR_SEND, 8), IBV_WC_SUCCESS);
  EXPECT_EQ(b->wait().status, IBV_WC_LOC_LEN_ERR);
}

TEST_F(Rule, 42_TheQkeyMustMatchAndBeUnprivileged) {
  connect_pair({.type = IBV_QPT_UD});
  ASSERT_EQ(b->post_receive(64), 0);
  ibv_send_wr wr = a->request(IBV_WR_SEND, 8);
  ++wr.wr.ud.remote_qkey;
  expect_completion(42, wr, IBV_WC_SUCCESS);
  EXPECT_FALSE(b->poll_once());
  ibv_qp_attr attributes{.qkey = 1U << 31};
  expect_broken(42, [&] { EXPECT_EQ(ibv_modify_qp(a->qp, &attributes, IBV_QP_QKEY), EPERM); });
}

TEST_F(Rule, 44_InfinibandNeedsThePeersLid) {
  half_connect();
  expect_broken(44, [&] { EXPECT_EQ(to_rtr(*a, [](ibv_qp_attr& rtr) { rtr.ah_attr.dlid = 0; }), EINVAL); });
  ASSERT_EQ(to_rtr(*a, [](ibv_qp_attr& rtr) { ++rtr.ah_attr.dlid; }), 0);
  ASSERT_EQ(to_rts(*a), 0);
  expect_completion(44, a->request(IBV_WR_RDMA_WRITE, 8), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Rule, 44_EthernetNeedsThePeersGid) {
  open("connectx-roce");
  half_connect();
  expect_broken(44,
                [&] { EXPECT_EQ(to_rtr(*a, [](ibv_qp_attr& rtr) { rtr.ah_attr.is_global = 0; }), EINVAL); });
  expect_broken(
      47, [&] { EXPECT_EQ(to_rtr(*a, [](ibv_qp_attr& rtr) { rtr.ah_attr.grh.sgid_index = 3; }), EINVAL); });
  ASSERT_EQ(to_rtr(*a, [](ibv_qp_attr& rtr) { rtr.ah_attr.grh.dgid = {}; }), 0);
  ASSERT_EQ(to_rts(*a), 0);
  expect_completion(44, a->request(IBV_WR_RDMA_WRITE, 8), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Rule, 58_AnAtomicIsOneAlignedWord) {
  connect_pair();
  a->peer.address += 4;
  expect_completion(58, a->request(IBV_WR_ATOMIC_FETCH_AND_ADD, 8), IBV_WC_REM_INV_REQ_ERR);
}

TEST_F(Rule, 62_OverlappingRegionsCountTwiceAgainstMemlock) {
  open(R"({"memlock_bytes": 1500000})");
  std::vector<char> memory(1 << 20);
  for (int round = 0; round < 2; ++round) {
    ibv_mr* region = ibv_reg_mr(pd, memory.data(), memory.size(), 0);
    ASSERT_NE(region, nullptr);
    expect_broken(62, [&] {
      EXPECT_EQ(ibv_reg_mr(pd, memory.data(), memory.size(), 0), nullptr);
      EXPECT_EQ(errno, ENOMEM);
    });
    ibv_dereg_mr(region);
  }
}

TEST_F(Rule, 68_SendCompletionsHaveNoLength) {
  connect_pair();
  ASSERT_EQ(a->post(a->request(IBV_WR_RDMA_WRITE, 8)), 0);
  EXPECT_GT(a->wait().byte_len, buffer_bytes);
}

TEST_F(Rule, 70_NothingIsDestroyedWhileInUse) {
  open();
  ibv_comp_channel* channel = ibv_create_comp_channel(context);
  a = &create({.channel = channel});
  expect_broken(70, [&] { EXPECT_EQ(ibv_destroy_cq(a->cq), EBUSY); });
  expect_broken(70, [&] { EXPECT_EQ(ibv_destroy_comp_channel(channel), EBUSY); });
  expect_broken(70, [&] { EXPECT_EQ(ibv_dealloc_pd(pd), EBUSY); });
  destroy_ends();
  EXPECT_EQ(ibv_destroy_comp_channel(channel), 0);

  ibv_context* second = ibv_open_device(context->device);
  ibv_pd* forgotten = ibv_alloc_pd(second);
  expect_broken(70, [&] { EXPECT_EQ(ibv_close_device(second), 0); });
  ibv_dealloc_pd(forgotten);
}

}  // namespace
}  // namespace simnic_test
