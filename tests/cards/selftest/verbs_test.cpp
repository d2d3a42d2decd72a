// Misuse of the verbs that the card must catch, so that its silence in a run means something.

#include <netinet/ip.h>
#include <poll.h>

#include <cstring>

#include "tests/cards/selftest/rig.hpp"

namespace cards::selftest {
namespace {

using testing::ElementsAre;
using Verbs = CardTest;

TEST_F(Verbs, WriteMovesItsBytesAndNoMore) {
  const End end = rig.looped();
  rig.post(end, IBV_WR_RDMA_WRITE, 3001);
  EXPECT_EQ(next_status(end), IBV_WC_SUCCESS);
  EXPECT_TRUE(rig.has_arrived(3001));
  EXPECT_EQ(rig.memory[target_at + 3001], 0);
  EXPECT_EQ(ibv_query_qp_data_in_order(end.qp, IBV_WR_RDMA_WRITE, 0), 1);
}

TEST_F(Verbs, ReadAndAtomicsFetch) {
  const End end = rig.looped();
  const auto word_at = [&](size_t offset) {
    uint64_t word = 0;
    std::memcpy(&word, &rig.memory[offset], sizeof word);
    return word;
  };
  rig.post(end, IBV_WR_ATOMIC_FETCH_AND_ADD, 8, [](ibv_send_wr& wr) { wr.wr.atomic.compare_add = 5; });
  rig.post(end, IBV_WR_ATOMIC_CMP_AND_SWP, 8, [](ibv_send_wr& wr) {
    wr.wr.atomic.compare_add = 5;
    wr.wr.atomic.swap = 9;
  });
  EXPECT_EQ(next_completion(end).opcode, IBV_WC_FETCH_ADD);
  EXPECT_EQ(next_completion(end).opcode, IBV_WC_COMP_SWAP);
  EXPECT_EQ(word_at(0), 5);
  rig.post(end, IBV_WR_RDMA_READ, 8);
  EXPECT_EQ(next_completion(end).opcode, IBV_WC_RDMA_READ);
  EXPECT_EQ(word_at(0), 9);
}

TEST_F(Verbs, BadLocalKeyFailsAndWhatFollowsIsFlushed) {
  const End end = rig.looped();
  rig.post(end, IBV_WR_RDMA_WRITE, 8, [](ibv_send_wr& wr) { ++wr.sg_list->lkey; });
  EXPECT_EQ(next_status(end), IBV_WC_LOC_PROT_ERR);
  expect_broken_rule("bad lkey");
  rig.post(end, IBV_WR_RDMA_WRITE, 8);
  EXPECT_EQ(next_status(end), IBV_WC_WR_FLUSH_ERR);
  rig.post_receive(end, 8);
  EXPECT_EQ(next_status(end), IBV_WC_WR_FLUSH_ERR);
}

TEST_F(Verbs, OneBytePastTheRegion) {
  const End end = rig.looped();
  rig.post(end, IBV_WR_RDMA_WRITE, 8, [](ibv_send_wr& wr) { wr.wr.rdma.remote_addr += target_at - 7; });
  EXPECT_EQ(next_status(end), IBV_WC_REM_ACCESS_ERR);
  EXPECT_THAT(rig.take_events(), ElementsAre(IBV_EVENT_QP_ACCESS_ERR));
  expect_broken_rule("bad rkey, range or right");
}

TEST_F(Verbs, RegionWithoutTheRight) {
  const End end = rig.looped();
  const ibv_mr* local = ibv_reg_mr(rig.pd, rig.memory.data(), rig.memory.size(), int{IBV_ACCESS_LOCAL_WRITE});
  rig.post(end, IBV_WR_RDMA_WRITE, 8, [&](ibv_send_wr& wr) { wr.wr.rdma.rkey = local->rkey; });
  EXPECT_EQ(next_status(end), IBV_WC_REM_ACCESS_ERR);
  expect_broken_rule("bad rkey, range or right");
}

TEST_F(Verbs, QpWithoutTheRight) {
  const End end = rig.looped({}, [](ibv_qp_attr& route) { route.qp_access_flags = IBV_ACCESS_REMOTE_WRITE; });
  rig.post(end, IBV_WR_RDMA_READ, 8);
  EXPECT_EQ(next_status(end), IBV_WC_REM_INV_REQ_ERR);
  expect_broken_rule("does not allow");
}

TEST_F(Verbs, UnalignedAtomic) {
  const End end = rig.looped();
  rig.post(end, IBV_WR_ATOMIC_FETCH_AND_ADD, 8, [](ibv_send_wr& wr) { wr.wr.atomic.remote_addr += 4; });
  EXPECT_EQ(next_status(end), IBV_WC_REM_INV_REQ_ERR);
  expect_broken_rule("unaligned");
}

TEST_F(Verbs, WrongAddressFailsAtOnceOnRoceAndAtTheFirstRequestOnInfiniband) {
  const auto misdirect = [](ibv_qp_attr& route) {
    ++route.ah_attr.dlid;
    ++route.ah_attr.grh.dgid.raw[15];
  };
  if (rig.is_roce()) {
    EXPECT_THROW(rig.looped({}, misdirect), std::runtime_error);
    return;
  }
  const End end = rig.looped({}, misdirect);
  rig.post(end, IBV_WR_RDMA_WRITE, 8);
  EXPECT_EQ(next_status(end), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Verbs, WrongPsn) {
  const End end = rig.looped({}, [](ibv_qp_attr& route) { route.sq_psn = 5; });
  rig.post(end, IBV_WR_RDMA_WRITE, 8);
  EXPECT_EQ(next_status(end), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Verbs, SendWithoutAReceiveRunsOutOfRetries) {
  const End end = rig.looped();
  rig.post(end, IBV_WR_SEND, 8);
  EXPECT_EQ(next_status(end), IBV_WC_RNR_RETRY_EXC_ERR);
}

TEST_F(Verbs, PatientSendWaitsForItsReceive) {
  const End end = rig.looped({}, [](ibv_qp_attr& route) { route.rnr_retry = 7; });
  rig.post(end, IBV_WR_SEND, 100);
  EXPECT_TRUE(is_empty(end));
  rig.post_receive(end, 100);
  EXPECT_EQ(next_completion(end).byte_len, 100);
  EXPECT_TRUE(rig.has_arrived(100));
}

TEST_F(Verbs, ReceiveTooSmall) {
  const End end = rig.looped();
  rig.post_receive(end, 4);
  rig.post(end, IBV_WR_SEND, 8);
  EXPECT_EQ(next_status(end), IBV_WC_LOC_LEN_ERR);
  EXPECT_EQ(next_status(end), IBV_WC_REM_INV_REQ_ERR);
  expect_broken_rule("too short");
}

TEST_F(Verbs, SmallSendReachesItsBufferOnlyThroughThePoll) {
  const End end = rig.looped();
  rig.post_receive(end, 32);
  rig.post(end, IBV_WR_SEND, 32);
  EXPECT_FALSE(rig.has_arrived(32));
  EXPECT_EQ(next_completion(end).opcode, IBV_WC_RECV);
  EXPECT_TRUE(rig.has_arrived(32));
}

TEST_F(Verbs, SharedQueueServesMoreThanOneLap) {
  const End end = rig.looped({.with_srq = true});
  for (uint32_t length = 40; length < 80; ++length) {
    rig.post_receive(end, length);
    rig.post(end, IBV_WR_SEND, length);
    ASSERT_EQ(next_completion(end).byte_len, length);
    ASSERT_EQ(next_status(end), IBV_WC_SUCCESS);
  }
  EXPECT_TRUE(rig.has_arrived(79));
}

TEST_F(Verbs, DatagramSaysHowToAnswerIt) {
  const End end = rig.looped({.type = IBV_QPT_UD});
  rig.post_receive(end, 48);
  rig.post(end, IBV_WR_SEND, 8);
  ibv_wc arrival = next_completion(end);
  EXPECT_EQ(arrival.byte_len, 48);
  EXPECT_EQ(arrival.src_qp, end.qp->qp_num);
  EXPECT_TRUE(rig.has_arrived(8, target_at + 40));
  if (rig.is_roce()) {
    EXPECT_EQ(rig.memory[target_at + 20] >> 4, IPVERSION);
  }
  // On RoCE libibverbs tells an IPv4 header by its checksum.
  ibv_ah_attr back{};
  auto* header = reinterpret_cast<ibv_grh*>(&rig.memory[target_at]);
  ASSERT_EQ(ibv_init_ah_from_wc(rig.context, 1, &arrival, header, &back), 0);
  EXPECT_EQ(back.dlid, rig.port.lid);
  EXPECT_EQ(back.is_global, rig.own_address().is_global);
  EXPECT_EQ(back.grh.sgid_index, rig.own_address().grh.sgid_index);
}

TEST_F(Verbs, DatagramWithAnotherQkeyIsDropped) {
  const End end = rig.looped({.type = IBV_QPT_UD});
  rig.post_receive(end, 48);
  rig.post(end, IBV_WR_SEND, 8, [](ibv_send_wr& wr) { ++wr.wr.ud.remote_qkey; });
  EXPECT_EQ(next_completion(end).opcode, IBV_WC_SEND);
  EXPECT_TRUE(is_empty(end));
}

TEST_F(Verbs, DatagramOverTheMtu) {
  const End end = rig.looped({.type = IBV_QPT_UD});
  rig.post(end, IBV_WR_SEND, (128U << rig.port.active_mtu) + 1);
  EXPECT_EQ(next_status(end), IBV_WC_LOC_LEN_ERR);
  expect_broken_rule("cannot have a length");
}

TEST_F(Verbs, CqOverrun) {
  const End end = rig.looped({.cq_entries = 1});
  for (int each = 0; each < 4; ++each) rig.post(end, IBV_WR_RDMA_WRITE, 8);
  EXPECT_THAT(rig.take_events(), ElementsAre(IBV_EVENT_CQ_ERR));
  expect_broken_rule("overran");
}

TEST_F(Verbs, OnlyAnArmedCqGivesAnEventAndDestroyingItWithdrawsThat) {
  const End end = rig.looped({.with_events = true});
  pollfd channel{.fd = end.cq->channel->fd, .events = POLLIN};
  rig.post(end, IBV_WR_RDMA_WRITE, 8);
  EXPECT_EQ(next_status(end), IBV_WC_SUCCESS);
  ASSERT_EQ(ibv_req_notify_cq(end.cq, 0), 0);
  EXPECT_EQ(poll(&channel, 1, 0), 0);
  rig.post(end, IBV_WR_RDMA_WRITE, 8);
  EXPECT_EQ(poll(&channel, 1, 0), 1);
  EXPECT_EQ(ibv_destroy_qp(end.qp), 0);
  EXPECT_EQ(ibv_destroy_cq(end.cq), 0);
  EXPECT_EQ(poll(&channel, 1, 0), 0);
}

TEST_F(Verbs, TransitionTakesItsOwnAttributesOnly) {
  const End end = rig.make();
  ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT, .port_num = 1};
  constexpr int whole = IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS;
  EXPECT_EQ(ibv_modify_qp(end.qp, &attributes, whole & ~IBV_QP_PORT), EINVAL);
  expect_broken_rule("without the attributes");
  EXPECT_EQ(ibv_modify_qp(end.qp, &attributes, whole | IBV_QP_QKEY), EINVAL);
  expect_broken_rule("needless attributes");
  EXPECT_EQ(ibv_modify_qp(end.qp, &attributes, whole), 0);
}

TEST_F(Verbs, RemoteWriteNeedsLocalWrite) {
  EXPECT_EQ(ibv_reg_mr(rig.pd, rig.memory.data(), 8, int{IBV_ACCESS_REMOTE_WRITE}), nullptr);
  expect_broken_rule("without local ones");
}

TEST_F(Verbs, ObjectsInUseStay) {
  EXPECT_EQ(ibv_destroy_cq(rig.make().cq), EBUSY);
  expect_broken_rule("CQ");
  EXPECT_EQ(ibv_dealloc_pd(rig.pd), EBUSY);
  expect_broken_rule("PD");
}

}  // namespace
}  // namespace cards::selftest
