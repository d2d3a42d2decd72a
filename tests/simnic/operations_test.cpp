// Correct programs get the right bytes and completions.
#include <cstring>
#include <numeric>
#include <thread>

#include "tests/simnic/fixture.hpp"

namespace simnic_test {
namespace {

using Operations = Simnic;

void fill(End& end) {
  std::iota(end.memory.begin(), end.memory.end(), 1);
}

uint64_t first_word(const End& end) {
  uint64_t word = 0;
  std::memcpy(&word, end.memory.data(), sizeof(word));
  return word;
}

class EveryTransfer : public Simnic,
                      public testing::WithParamInterface<
                          std::tuple<std::pair<ibv_qp_type, ibv_wr_opcode>, uint32_t, const char*>> {};

TEST_P(EveryTransfer, MovesExactlyItsBytes) {
  const auto [kind, length, profile] = GetParam();
  const auto [type, opcode] = kind;
  open(profile);
  connect_pair({.type = type});
  const bool reads = opcode == IBV_WR_RDMA_READ;
  End& source = reads ? *b : *a;
  End& sink = reads ? *a : *b;
  fill(source);
  const uint32_t header = type == IBV_QPT_UD ? 40 : 0;
  ASSERT_EQ(b->post_receive(header + length, 7), 0);
  ibv_send_wr wr = a->request(opcode, length);
  wr.imm_data = 99;
  ASSERT_EQ(a->run(wr), IBV_WC_SUCCESS);

  if (!reads && opcode != IBV_WR_RDMA_WRITE) {
    const ibv_wc wc = b->wait();
    EXPECT_EQ(wc.status, IBV_WC_SUCCESS);
    EXPECT_EQ(wc.wr_id, 7);
    EXPECT_EQ(wc.byte_len, header + length);
    EXPECT_EQ(wc.opcode, opcode == IBV_WR_RDMA_WRITE_WITH_IMM ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV);
    EXPECT_EQ((wc.wc_flags & IBV_WC_WITH_IMM) && wc.imm_data == 99, opcode != IBV_WR_SEND);
  }
  EXPECT_FALSE(b->poll_once());
  EXPECT_EQ(std::memcmp(sink.memory.data() + header, source.memory.data(), length), 0);
  EXPECT_EQ(sink.memory[header + length], 0);
}

INSTANTIATE_TEST_SUITE_P(
    , EveryTransfer,
    testing::Combine(
        testing::Values(std::pair(IBV_QPT_RC, IBV_WR_RDMA_WRITE), std::pair(IBV_QPT_RC, IBV_WR_RDMA_READ),
                        std::pair(IBV_QPT_RC, IBV_WR_RDMA_WRITE_WITH_IMM), std::pair(IBV_QPT_RC, IBV_WR_SEND),
                        std::pair(IBV_QPT_UC, IBV_WR_RDMA_WRITE), std::pair(IBV_QPT_UC, IBV_WR_SEND_WITH_IMM),
                        std::pair(IBV_QPT_UD, IBV_WR_SEND), std::pair(IBV_QPT_UD, IBV_WR_SEND_WITH_IMM)),
        testing::Values(0, 1, 1000), testing::Values("ideal", "connectx-roce")));

TEST_F(Operations, AtomicsReturnTheOldValue) {
  connect_pair();
  ibv_send_wr add = a->request(IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
  add.wr.atomic.compare_add = 5;
  ASSERT_EQ(a->run(add), IBV_WC_SUCCESS);
  ibv_send_wr swap = a->request(IBV_WR_ATOMIC_CMP_AND_SWP, 8);
  swap.wr.atomic.swap = 9;
  ASSERT_EQ(a->run(swap), IBV_WC_SUCCESS);
  EXPECT_EQ(first_word(*a), 5);
  EXPECT_EQ(first_word(*b), 5);
  swap.wr.atomic.compare_add = 5;
  ASSERT_EQ(a->run(swap), IBV_WC_SUCCESS);
  EXPECT_EQ(first_word(*b), 9);
}

TEST_F(Operations, InlineDataIsCopiedAtThePostAndNeedsNoKey) {
  connect_pair();
  ibv_send_wr wr = a->request(IBV_WR_RDMA_WRITE, 32);
  wr.send_flags |= IBV_SEND_INLINE;
  a->sge.lkey = 0;
  a->memory[0] = 1;
  ASSERT_EQ(a->post(wr), 0);
  a->memory[0] = 2;
  EXPECT_EQ(a->wait().status, IBV_WC_SUCCESS);
  EXPECT_EQ(b->memory[0], 1);
}

TEST_F(Operations, GathersAndScatters) {
  connect_pair();
  fill(*a);
  std::array<ibv_sge, 2> into = {
      {{b->self.address, 1, b->region->lkey}, {b->self.address + 2, 9, b->region->lkey}}};
  ibv_recv_wr receive{.sg_list = into.data(), .num_sge = 2};
  ibv_recv_wr* bad = nullptr;
  ASSERT_EQ(ibv_post_recv(b->qp, &receive, &bad), 0);
  std::array<ibv_sge, 2> from = {
      {{a->self.address, 2, a->region->lkey}, {a->self.address + 10, 2, a->region->lkey}}};
  ASSERT_EQ(
      a->run({.sg_list = from.data(), .num_sge = 2, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED}),
      IBV_WC_SUCCESS);
  b->memory.resize(6);
  EXPECT_THAT(b->memory, testing::ElementsAre(1, 0, 2, 11, 12, 0));
}

TEST_F(Operations, PollingAnyCqCarriesOutTheThreadsRequests) {
  connect_pair();
  ASSERT_EQ(b->post_receive(8), 0);
  ASSERT_EQ(a->post(a->request(IBV_WR_SEND, 8)), 0);
  EXPECT_EQ(b->wait().opcode, IBV_WC_RECV);
}

TEST_F(Operations, AnotherThreadMayPollTheSendCq) {
  connect_pair();
  std::thread([&] { EXPECT_EQ(a->post(a->request(IBV_WR_RDMA_WRITE, 8)), 0); }).join();
  EXPECT_EQ(a->wait().status, IBV_WC_SUCCESS);
}

TEST_F(Operations, QpsShareAnSrq) {
  open();
  ibv_srq_init_attr wanted{.attr = {2, 1}};
  ibv_srq* srq = ibv_create_srq(pd, &wanted);
  for (uint64_t wr_id = 0; wr_id < 3; ++wr_id) {
    connect_pair({}, {.srq = srq});
    ASSERT_EQ(b->post_receive(8, wr_id), 0);
    ASSERT_EQ(a->run(IBV_WR_SEND, 8), IBV_WC_SUCCESS);
    const ibv_wc wc = b->wait();
    EXPECT_EQ(wc.wr_id, wr_id);
    EXPECT_EQ(wc.qp_num, b->qp->qp_num);
  }
  expect_broken(70, [&] { EXPECT_EQ(ibv_destroy_srq(srq), EBUSY); });
  destroy_ends();
  EXPECT_EQ(ibv_destroy_srq(srq), 0);
}

TEST_F(Operations, TheErrorStateFlushesBothQueues) {
  connect_pair();
  ASSERT_EQ(a->post_receive(8), 0);
  ASSERT_EQ(a->post(a->request(IBV_WR_RDMA_WRITE, 8)), 0);
  ibv_qp_attr attributes{.qp_state = IBV_QPS_ERR};
  ASSERT_EQ(ibv_modify_qp(a->qp, &attributes, IBV_QP_STATE), 0);
  EXPECT_EQ(a->wait().status, IBV_WC_WR_FLUSH_ERR);
  EXPECT_EQ(a->wait().status, IBV_WC_WR_FLUSH_ERR);
  EXPECT_EQ(a->run(IBV_WR_RDMA_WRITE, 8), IBV_WC_WR_FLUSH_ERR);

  attributes.qp_state = IBV_QPS_RESET;
  ASSERT_EQ(ibv_modify_qp(a->qp, &attributes, IBV_QP_STATE), 0);
  connect(*a, b->self);
  EXPECT_EQ(a->run(IBV_WR_RDMA_WRITE, 8), IBV_WC_SUCCESS);
}

TEST_F(Operations, AnAbortBreaksNoRuleAndLeavesNoCompletions) {
  connect_pair();
  ASSERT_EQ(b->post_receive(8), 0);
  ASSERT_EQ(a->run(IBV_WR_SEND, 8), IBV_WC_SUCCESS);
  ASSERT_EQ(b->post(b->request(IBV_WR_RDMA_WRITE, 8)), 0);
  ASSERT_EQ(ibv_destroy_qp(std::exchange(b->qp, nullptr)), 0);
  EXPECT_FALSE(b->poll_once());
  EXPECT_EQ(a->run(IBV_WR_RDMA_WRITE, 8), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Operations, ThreadsAddToOneWordWithoutLoss) {
  constexpr int threads = 4;
  constexpr int additions = 2000;
  const End& shared = create();
  std::vector<End*> adders;
  for (int thread = 0; thread < threads; ++thread) {
    connect_pair();
    a->peer.address = shared.self.address;
    a->peer.rkey = shared.self.rkey;
    adders.push_back(a);
  }
  std::vector<std::jthread> running;
  running.reserve(threads);
  for (End* end : adders) {
    running.emplace_back([end] {
      for (int done = 0; done < additions; ++done)
        ASSERT_EQ(end->run(IBV_WR_ATOMIC_FETCH_AND_ADD, 8), IBV_WC_SUCCESS);
    });
  }
  running.clear();
  EXPECT_EQ(first_word(shared), threads * additions);
}

TEST_F(Operations, SixteenThousandQpsComeAndGoRepeatedly) {
  const End& end = create();
  ibv_qp_init_attr wanted{
      .send_cq = end.cq, .recv_cq = end.cq, .cap = {128, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
  std::vector<ibv_qp*> qps(16384);
  for (int round = 0; round < 3; ++round) {
    for (ibv_qp*& qp : qps) ASSERT_NE(qp = ibv_create_qp(pd, &wanted), nullptr);
    for (ibv_qp* qp : qps) ASSERT_EQ(ibv_destroy_qp(qp), 0);
  }
}

TEST_F(Operations, CountersMatchWhatWasPostedOnEachPort) {
  open(R"({"ports": 2})");
  connect_pair({.port = 1}, {.port = 2});
  ASSERT_EQ(b->post_receive(8), 0);
  ibv_send_wr last = a->request(IBV_WR_SEND, 8);
  ibv_send_wr first = a->request(IBV_WR_RDMA_WRITE, 8);
  first.send_flags = IBV_SEND_INLINE;
  first.next = &last;
  ASSERT_EQ(a->run(first), IBV_WC_SUCCESS);
  ASSERT_EQ(a->run(IBV_WR_RDMA_READ, 8), IBV_WC_SUCCESS);
  destroy_ends();
  EXPECT_EQ(counter("doorbells"), 2);
  EXPECT_EQ(counter("send_requests"), 3);
  EXPECT_EQ(counter("signaled_requests"), 2);
  EXPECT_EQ(counter("inline_requests"), 1);
  EXPECT_EQ(counter("receive_requests"), 0);
  EXPECT_EQ(counter("receive_requests", 2), 1);
  EXPECT_EQ(counter("doorbells", 2), 0);
}

}  // namespace
}  // namespace simnic_test
