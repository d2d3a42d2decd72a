// The extended verbs and completion events, with and without the null profile's own data path.
#include <fcntl.h>
#include <poll.h>

#include <thread>

#include "tests/simnic/fixture.hpp"

namespace simnic_test {
namespace {

constexpr uint64_t write_and_send = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_SEND_WITH_IMM;

class FastPath : public Simnic, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override { open(GetParam()); }
  bool moves_data() { return read_file(folder() / "moves_data") == "1\n"; }
};

INSTANTIATE_TEST_SUITE_P(, FastPath, testing::Values("ideal", "null", R"({"latency_ns": 1000000})"));

TEST_P(FastPath, BuildersPostABatchWithOneDoorbell) {
  connect_pair({.wr_operations = write_and_send});
  ASSERT_EQ(b->post_receive(8, 3), 0);
  a->memory[0] = 1;
  ibv_qp_ex* qp = ibv_qp_to_qp_ex(a->qp);
  ibv_wr_start(qp);
  qp->wr_flags = 0;
  ibv_wr_rdma_write(qp, a->peer.rkey, a->peer.address + 100);
  ibv_wr_set_sge(qp, a->region->lkey, a->self.address, 1);
  qp->wr_id = 2;
  qp->wr_flags = IBV_SEND_SIGNALED;
  ibv_wr_send_imm(qp, 77);
  ibv_wr_set_inline_data(qp, a->memory.data(), 5);
  ASSERT_EQ(ibv_wr_complete(qp), 0);

  EXPECT_EQ(a->wait().wr_id, 2);
  const ibv_wc received = b->wait();
  EXPECT_EQ(received.wr_id, 3);
  EXPECT_EQ(received.byte_len, 5);
  EXPECT_EQ(received.imm_data, 77);
  EXPECT_EQ(b->memory[0] + b->memory[100], moves_data() ? 2 : 0);
  if (!moves_data()) return;
  EXPECT_EQ(counter("doorbells"), 1);
  EXPECT_EQ(counter("inline_requests"), 1);
}

TEST_P(FastPath, ThreadDomainsAndLockFreeCqsWork) {
  ibv_td_init_attr thread_attributes{};
  ibv_parent_domain_init_attr parent_attributes{.pd = pd, .td = ibv_alloc_td(context, &thread_attributes)};
  ibv_cq_init_attr_ex wanted{.cqe = 8,
                             .wc_flags = IBV_WC_EX_WITH_QP_NUM,
                             .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
                             .flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED};
  ibv_cq_ex* cq = ibv_create_cq_ex(context, &wanted);
  pd = ibv_alloc_parent_domain(context, &parent_attributes);
  connect_pair({.region_rights = all_rights | IBV_ACCESS_RELAXED_ORDERING, .cq = ibv_cq_ex_to_cq(cq)});
  ASSERT_EQ(a->post(a->request(IBV_WR_RDMA_READ, 8)), 0);
  ibv_poll_cq_attr attributes{};
  while (ibv_start_poll(cq, &attributes) == ENOENT) {
  }
  EXPECT_EQ(cq->status, IBV_WC_SUCCESS);
  EXPECT_EQ(ibv_wc_read_opcode(cq), IBV_WC_RDMA_READ);
  EXPECT_EQ(ibv_wc_read_qp_num(cq), a->qp->qp_num);
  EXPECT_EQ(ibv_next_poll(cq), ENOENT);
  ibv_end_poll(cq);

  destroy_ends();
  EXPECT_EQ(ibv_destroy_cq(ibv_cq_ex_to_cq(cq)), 0);
  EXPECT_EQ(ibv_dealloc_pd(std::exchange(pd, parent_attributes.pd)), 0);
  EXPECT_EQ(ibv_dealloc_td(parent_attributes.td), 0);
}

// The descriptor is also readable when the NIC merely has work to do.
ibv_wc sleep_until_completion(const End& end) {
  ibv_comp_channel* channel = end.settings.channel;
  ibv_cq* cq = nullptr;
  void* cq_context = nullptr;
  ibv_req_notify_cq(end.cq, 0);
  do {
    pollfd waiting{channel->fd, POLLIN};
    if (poll(&waiting, 1, 20'000) != 1) throw std::runtime_error("the channel never woke");
  } while (ibv_get_cq_event(channel, &cq, &cq_context) != 0);
  EXPECT_EQ(cq_context, &end);
  ibv_ack_cq_events(cq, 1);
  return end.poll_once().value();
}

TEST_P(FastPath, SleepingThreadsPlayPingPong) {
  const std::array channels = {ibv_create_comp_channel(context), ibv_create_comp_channel(context)};
  for (const ibv_comp_channel* channel : channels) fcntl(channel->fd, F_SETFL, O_NONBLOCK);
  static constexpr int rounds = 16;
  connect_pair({.channel = channels[0]}, {.channel = channels[1]});
  for (int round = 0; round < 2 * rounds; ++round) ASSERT_EQ((round % 2 ? a : b)->post_receive(0), 0);
  const auto play = [](End* end, bool serves) {
    int sent = 0;
    if (serves) sent += end->post(end->request(IBV_WR_SEND, 0)) == 0;
    for (int completions = 0; completions < 2 * rounds; ++completions) {
      const bool received = sleep_until_completion(*end).opcode == IBV_WC_RECV;
      if (received && sent < rounds) sent += end->post(end->request(IBV_WR_SEND, 0)) == 0;
    }
    EXPECT_EQ(sent, rounds);
  };
  std::jthread other(play, b, false);
  play(a, true);
  other.join();
  destroy_ends();
  for (ibv_comp_channel* channel : channels) EXPECT_EQ(ibv_destroy_comp_channel(channel), 0);
}

using Builders = Simnic;

TEST_F(Builders, AnErrorCancelsTheWholeBatch) {
  connect_pair({.depth = 1, .wr_operations = write_and_send});
  ibv_qp_ex* qp = ibv_qp_to_qp_ex(a->qp);
  qp->wr_flags = IBV_SEND_SIGNALED;
  ibv_wr_start(qp);
  for (int request = 0; request < 2; ++request) ibv_wr_rdma_write(qp, a->peer.rkey, a->peer.address);
  expect_broken(2, [&] { EXPECT_EQ(ibv_wr_complete(qp), ENOMEM); });
  ibv_wr_start(qp);
  expect_broken(26, [&] { ibv_wr_send(qp); });
  EXPECT_EQ(ibv_wr_complete(qp), EINVAL);
  EXPECT_FALSE(a->poll_once());
  EXPECT_EQ(a->run(IBV_WR_RDMA_WRITE, 8), IBV_WC_SUCCESS);
}

using Null = Simnic;

TEST_F(Null, EverySendGivesOneReceiveCompletionOnceThereIsAReceive) {
  open("null");
  EXPECT_FALSE(std::filesystem::exists(folder() / "ports/1/hw_counters"));
  ibv_cq* shared = create().cq;
  std::vector<std::pair<End*, End*>> pairs;
  for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD}) {
    connect_pair({.type = type}, {.type = type, .cq = shared});
    pairs.emplace_back(a, b);
  }
  for (int round = 0; round < 3; ++round) {
    for (const auto& [sender, receiver] : pairs) {
      for (int message = 0; message < 5; ++message) ASSERT_EQ(sender->run(IBV_WR_SEND, 8), IBV_WC_SUCCESS);
      for (uint64_t message = 0; message < 5; ++message) {
        ASSERT_EQ(receiver->post_receive(48, message), 0);
        const ibv_wc wc = receiver->wait();
        EXPECT_EQ(wc.wr_id, message);
        EXPECT_EQ(wc.qp_num, receiver->qp->qp_num);
      }
    }
  }
  ASSERT_EQ(b->post_receive(48), 0);
  EXPECT_FALSE(b->poll_once());
}

}  // namespace
}  // namespace simnic_test
