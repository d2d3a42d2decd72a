// The emulated EFA's rules and statuses. Those of WRITEs and of doorbells need a newer rdma-core than Debian
// 12's.

#include <dlfcn.h>
#include <poll.h>
#include <sys/wait.h>

#include <chrono>
#include <numeric>

#include "tests/cards/selftest/srd_rig.hpp"

namespace cards::selftest {
namespace {

class Efa : public CardTest {
 protected:
  Efa() : CardTest(efa_rights) {}

  // An error at the other end leaves the QP working.
  void expect_to_go_on() {
    EXPECT_EQ(state_of(srd.sends.qp), IBV_QPS_RTS);
    EXPECT_EQ(srd.outcome(IBV_WR_RDMA_READ, 8), efa_ok);
  }

  SrdQp srd{rig};
};

TEST_F(Efa, SendArrivesWithoutAHeaderAndNamesItsSender) {
  rig.post_receive(srd.receives, 1000);
  EXPECT_EQ(srd.outcome(IBV_WR_SEND_WITH_IMM, 999, [](SrdRequest& request) { request.id = 77; }), efa_ok);
  const ibv_wc arrival = next_completion(srd.receives);
  EXPECT_EQ(arrival.byte_len, 999);
  EXPECT_EQ(be32toh(arrival.imm_data), 77);
  EXPECT_EQ(arrival.src_qp, srd.sends.qp->qp_num);
  efadv_ah_attr handle{};
  ASSERT_EQ(efadv_query_ah(srd.ah, &handle, sizeof handle), 0);
  EXPECT_EQ(arrival.slid, handle.ahn);
  EXPECT_TRUE(rig.has_arrived(999));
  EXPECT_EQ(rig.memory[target_at + 999], 0);
}

TEST_F(Efa, InlineDataIsTakenAtThePostAndScatteredToTwoSegments) {
  std::array<uint8_t, 32> data{};
  std::iota(data.begin(), data.end(), 1);
  srd.post(IBV_WR_SEND, 32, [&](SrdRequest& request) {
    request.is_inline = true;
    request.local.addr = reinterpret_cast<uintptr_t>(data.data());
  });
  data.fill(0);
  std::array<ibv_sge, 2> parts{
      {{rig.address(target_at), 10, rig.mr->lkey}, {rig.address(target_at + 10), 22, rig.mr->lkey}}};
  ibv_recv_wr receive{.wr_id = 5, .sg_list = parts.data(), .num_sge = 2};
  ibv_recv_wr* refused = nullptr;
  ASSERT_EQ(ibv_post_recv(srd.receives.qp, &receive, &refused), 0);
  EXPECT_EQ(next_completion(srd.receives).wr_id, 5);
  EXPECT_TRUE(rig.has_arrived(32));
}

TEST_F(Efa, DatagramHasFortyBytesBeforeIt) {
  ibv_cq* cq = ibv_create_cq(rig.context, 8, nullptr, nullptr, 0);
  ibv_qp_init_attr attributes{.send_cq = cq, .recv_cq = cq, .cap = {4, 4, 1, 1, 0}, .qp_type = IBV_QPT_UD};
  const End end{must(ibv_create_qp(rig.pd, &attributes), "ibv_create_qp"), cq};
  connect(end, rig.route_to(0));
  rig.post_receive(end, 140);
  rig.post(end, IBV_WR_SEND, 100);
  for (int each = 0; each < 2; ++each) EXPECT_EQ(next_status(end), IBV_WC_SUCCESS);
  EXPECT_TRUE(rig.has_arrived(100, target_at + 40));
}

TEST_F(Efa, ReadFetches) {
  const auto from_the_start = [&](SrdRequest& request) {
    std::swap(request.local.addr, request.remote_address);
  };
  EXPECT_EQ(srd.outcome(IBV_WR_RDMA_READ, 4001, from_the_start), efa_ok);
  EXPECT_TRUE(rig.has_arrived(4001));
}

TEST_F(Efa, LongWriteWithImmediateGivesItsWholeLength) {
  if (!can_write_on_srd(rig)) GTEST_SKIP() << "this provider has no WRITE";
  constexpr uint32_t length = 70'000;
  std::vector<uint8_t> memory(2 * size_t{length});
  std::fill_n(memory.begin(), length, 9);
  ibv_mr* mr = ibv_reg_mr(rig.pd, memory.data(), memory.size(), IBV_ACCESS_LOCAL_WRITE | efa_rights);
  SrdQp writer(rig, writes);
  rig.post_receive(writer.receives, 0);
  writer.post(IBV_WR_RDMA_WRITE_WITH_IMM, length, [&](SrdRequest& request) {
    request.local = {reinterpret_cast<uintptr_t>(memory.data()), length, mr->lkey};
    request.remote_address = request.local.addr + length;
    request.rkey = mr->rkey;
  });
  const ibv_wc arrival = next_completion(writer.receives);
  EXPECT_EQ(arrival.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
  EXPECT_EQ(arrival.byte_len, length);
  EXPECT_THAT(memory, testing::Each(9));
  EXPECT_EQ(next_completion(writer.sends).opcode, IBV_WC_RDMA_WRITE);
}

TEST_F(Efa, TargetOfAReadNeedsAnAddressHandleForTheInitiator) {
  const Rig other(efa_rights);
  const SrdQp target(other);
  const auto to_target = [&](SrdRequest& request) {
    request.destination = target.sends.qp->qp_num;
    request.remote_address = other.address(0);
    request.rkey = other.mr->rkey;
  };
  other.post_receive(target.receives, 8);
  EXPECT_EQ(srd.outcome(IBV_WR_SEND, 8, to_target), efa_ok);
  EXPECT_EQ(next_completion(target.receives).slid, 0xffff);
  ibv_ah* ah = handle_of(other, other.own_address());
  EXPECT_EQ(srd.outcome(IBV_WR_RDMA_READ, 8, to_target), efa_ok);
  ibv_destroy_ah(ah);
  EXPECT_EQ(srd.outcome(IBV_WR_RDMA_READ, 8, to_target), efa_unknown_peer);
  expect_broken_rule("no address handle for the initiator");
  expect_to_go_on();
}

TEST_F(Efa, WrongDestinationOrQkey) {
  EXPECT_EQ(srd.outcome(IBV_WR_SEND, 8, [](SrdRequest& request) { request.destination ^= 0x80; }),
            efa_bad_destination);
  EXPECT_EQ(srd.outcome(IBV_WR_SEND, 8, [](SrdRequest& request) { ++request.key; }), efa_bad_destination);
  expect_to_go_on();
}

TEST_F(Efa, ReceiveTooShort) {
  rig.post_receive(srd.receives, 63);
  EXPECT_EQ(srd.outcome(IBV_WR_SEND, 64), efa_receive_too_short);
  EXPECT_EQ(next_status(srd.receives), IBV_WC_LOC_LEN_ERR);
  expect_broken_rule("cannot take 64 B");
  expect_to_go_on();
}

TEST_F(Efa, BadRemoteKey) {
  EXPECT_EQ(srd.outcome(IBV_WR_RDMA_READ, 8, [](SrdRequest& request) { ++request.rkey; }),
            efa_bad_remote_address);
  expect_broken_rule("a bad rkey");
  expect_to_go_on();
}

TEST_F(Efa, SendWithoutAReceiveFailsBelowSevenRetries) {
  for (const uint8_t retries : {0, 6}) {
    SrdQp hasty(rig, sends_and_reads, retries);
    EXPECT_EQ(hasty.outcome(IBV_WR_SEND, 8), efa_not_ready);
    EXPECT_EQ(hasty.outcome(IBV_WR_RDMA_READ, 8), efa_ok);
  }
}

TEST_F(Efa, PatientSendWaitsAndHoldsNothingElseUp) {
  srd.post(IBV_WR_SEND, 8, [](SrdRequest& request) { request.id = 1; });
  // By the time that this one has given up, a limit of 7 would have run out too.
  SrdQp hasty(rig, sends_and_reads, 6);
  for (int each = 0; each < 3; ++each) EXPECT_EQ(hasty.outcome(IBV_WR_SEND, 8), efa_not_ready);
  srd.post(IBV_WR_RDMA_READ, 8, [](SrdRequest& request) { request.id = 2; });
  EXPECT_EQ(next_completion(srd.sends).wr_id, 2);
  rig.post_receive(srd.receives, 8);
  EXPECT_EQ(next_status(srd.sends), IBV_WC_SUCCESS);
}

TEST_F(Efa, DeadPeerAndUnknownHost) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const pid_t child = fork();
  if (child == 0) {
    const Rig own(efa_rights);
    const uint32_t number = SrdQp(own).sends.qp->qp_num;
    _exit(write(ends[1], &number, sizeof number) > 0 ? 0 : 1);
  }
  close(ends[1]);
  uint32_t gone = 0;
  ASSERT_EQ(read(ends[0], &gone, sizeof gone), sizeof gone);
  close(ends[0]);
  waitpid(child, nullptr, 0);
  EXPECT_EQ(srd.outcome(IBV_WR_SEND, 8, [&](SrdRequest& request) { request.destination = gone; }),
            efa_unresponsive);
  ibv_ah_attr nowhere = rig.own_address();
  ++nowhere.grh.dgid.raw[15];
  EXPECT_EQ(srd.outcome(IBV_WR_SEND, 8, [&](SrdRequest& request) { request.ah = handle_of(rig, nowhere); }),
            efa_unreachable);
  expect_to_go_on();
}

TEST_F(Efa, LocalErrorEndsTheQp) {
  srd.post(IBV_WR_SEND, 8);
  EXPECT_EQ(srd.outcome(IBV_WR_SEND, 8, [](SrdRequest& request) { ++request.local.lkey; }), efa_invalid_lkey);
  expect_broken_rule("bad lkey");
  EXPECT_EQ(next_completion(srd.sends).vendor_err, efa_flushed);
  EXPECT_EQ(state_of(srd.sends.qp), IBV_QPS_ERR);
}

TEST_F(Efa, SendIsAtMostThePortsLargestMessage) {
  std::vector<uint8_t> memory(rig.port.max_msg_sz + 1);
  ibv_mr* mr = ibv_reg_mr(rig.pd, memory.data(), memory.size(), IBV_ACCESS_LOCAL_WRITE);
  const auto from_there = [&](SrdRequest& request) {
    request.local = {reinterpret_cast<uintptr_t>(memory.data()), request.local.length, mr->lkey};
  };
  EXPECT_EQ(SrdQp(rig, sends_and_reads, 0).outcome(IBV_WR_SEND, rig.port.max_msg_sz, from_there),
            efa_not_ready);
  EXPECT_EQ(srd.outcome(IBV_WR_SEND, rig.port.max_msg_sz + 1, from_there), efa_too_long);
  expect_broken_rule("cannot have a length of 8929 B");
}

TEST_F(Efa, AddressHandleNeedsAGidAndTheQpsPd) {
  ibv_ah_attr local{.dlid = 1, .port_num = 1};
  EXPECT_EQ(ibv_create_ah(rig.pd, &local), nullptr);
  expect_broken_rule("has no GID");
  const Rig other(efa_rights);
  EXPECT_EQ(srd.outcome(IBV_WR_SEND, 8,
                        [&](SrdRequest& request) { request.ah = handle_of(other, other.own_address()); }),
            efa_invalid_ah);
  expect_broken_rule("which its PD lacks");
}

TEST_F(Efa, TransitionsAndQueriesTakeFewAttributes) {
  ibv_qp* qp = create_srd(rig, sends_and_reads);
  ibv_qp_attr attributes = rig.route_to(0);
  constexpr int initial = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
  EXPECT_EQ(enter(qp, IBV_QPS_INIT, attributes, initial | IBV_QP_ACCESS_FLAGS), EOPNOTSUPP);
  expect_broken_rule("which it lacks");
  EXPECT_EQ(enter(qp, IBV_QPS_INIT, attributes, initial & ~IBV_QP_QKEY), EINVAL);
  expect_broken_rule("without the attributes");
  EXPECT_EQ(enter(qp, IBV_QPS_INIT, attributes, initial), 0);
  EXPECT_EQ(enter(qp, IBV_QPS_RTR, attributes, IBV_QP_RNR_RETRY), EINVAL);
  expect_broken_rule("needless");
  ibv_qp_init_attr created{};
  EXPECT_EQ(ibv_query_qp(qp, &attributes, IBV_QP_PATH_MTU, &created), EOPNOTSUPP);
  EXPECT_EQ(ibv_query_qp(qp, &attributes, IBV_QP_CAP, &created), 0);
  EXPECT_EQ(attributes.cap.max_inline_data, 32);
}

TEST_F(Efa, DoorbellAnnouncesAFewWqesThatWereWritten) {
  // Debian 12's header lacks the call and its struct.
  struct WorkQueue {
    uint64_t mask;
    void* ring;
    uint32_t entry_size;
    uint32_t entries;
    volatile uint32_t* doorbell;
    uint32_t largest_batch;
  };
  auto* query = reinterpret_cast<int (*)(ibv_qp*, WorkQueue*, WorkQueue*, uint32_t)>(
      dlsym(RTLD_DEFAULT, "efadv_query_qp_wqs"));
  if (query == nullptr) GTEST_SKIP() << "this provider hides its doorbells";
  WorkQueue sends{};
  WorkQueue receives{};
  ASSERT_EQ(query(create_srd(rig, sends_and_reads), &sends, &receives, sizeof sends), 0);
  *sends.doorbell = 1;
  expect_broken_rule("before it is ready to send");
  ASSERT_EQ(query(srd.sends.qp, &sends, &receives, sizeof sends), 0);
  *sends.doorbell = sends.largest_batch + 1;
  expect_broken_rule("announces 17 WQEs");
  sends.doorbell[(srd.sends.qp->qp_num & 0x80) == 0 ? 0x80 : -0x80] = 1;
  expect_broken_rule("hits no doorbell");
  *sends.doorbell = 1;
  // The card's thread may be the one that meets the WQE.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (state_of(srd.sends.qp) != IBV_QPS_ERR) ASSERT_LT(std::chrono::steady_clock::now(), deadline);
  expect_broken_rule("was not written before its doorbell");
}

TEST_F(Efa, HasNoAtomicsAndFewQps) {
  EXPECT_EQ(ibv_reg_mr(rig.pd, rig.memory.data(), 8, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC),
            nullptr);
  EXPECT_EQ(errno, EOPNOTSUPP);
  ibv_qp_init_attr attributes{
      .send_cq = srd.sends.cq, .recv_cq = srd.sends.cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_UD};
  int qps = 1;
  while (qps < 1000 && ibv_create_qp(rig.pd, &attributes) != nullptr) ++qps;
  EXPECT_EQ(errno, ENOMEM);
  EXPECT_EQ(qps, 256);
}

TEST_F(Efa, ArmedCqGivesOneEvent) {
  ibv_comp_channel* channel = ibv_create_comp_channel(rig.context);
  SrdQp sleeper(rig, sends_and_reads, 7, channel);
  const auto send_and_look = [&] {
    rig.post_receive(sleeper.receives, 8);
    EXPECT_EQ(sleeper.outcome(IBV_WR_SEND, 8), efa_ok);
    EXPECT_EQ(next_status(sleeper.receives), IBV_WC_SUCCESS);
    pollfd watch{.fd = channel->fd, .events = POLLIN};
    return poll(&watch, 1, 0);
  };
  EXPECT_EQ(send_and_look(), 0);
  ASSERT_EQ(ibv_req_notify_cq(sleeper.receives.cq, 0), 0);
  ASSERT_EQ(send_and_look(), 1);
  ibv_cq* cq = nullptr;
  void* cq_context = nullptr;
  ASSERT_EQ(ibv_get_cq_event(channel, &cq, &cq_context), 0);
  ibv_ack_cq_events(cq, 1);
  EXPECT_EQ(send_and_look(), 0);
}

TEST(EfaSetting, AnOlderCardLacksWriteOrRead) {
  expect_with_setting("CARD_LACKS", "write", [] {
    Rig rig(IBV_ACCESS_REMOTE_READ);
    EXPECT_FALSE(can_write_on_srd(rig));
    EXPECT_EQ(ibv_reg_mr(rig.pd, rig.memory.data(), 8, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
              nullptr);
    EXPECT_EQ(SrdQp(rig).outcome(IBV_WR_RDMA_READ, 8), efa_ok);
  });
  expect_with_setting("CARD_LACKS", "read,write", [] {
    Rig rig(0);
    EXPECT_EQ(create_srd(rig, IBV_QP_EX_WITH_RDMA_READ), nullptr);
    EXPECT_EQ(ibv_reg_mr(rig.pd, rig.memory.data(), 8, IBV_ACCESS_REMOTE_READ), nullptr);
    EXPECT_NE(create_srd(rig, IBV_QP_EX_WITH_SEND), nullptr);
  });
}

TEST(EfaSetting, FaultsWork) {
  expect_with_setting("CARD_FAULT", "error:2", [] {
    const Rig rig(efa_rights);
    SrdQp srd(rig);
    for (const uint32_t status : {efa_ok, efa_bad_remote_address, efa_ok})
      EXPECT_EQ(srd.outcome(IBV_WR_RDMA_READ, 8), status);
  });
  expect_with_setting("CARD_FAULT", "damage:2", [] {
    const Rig rig(efa_rights);
    SrdQp srd(rig);
    for (const bool is_whole : {true, false, true}) {
      rig.post_receive(srd.receives, 64);
      EXPECT_EQ(srd.outcome(IBV_WR_SEND, 64), efa_ok);
      EXPECT_EQ(rig.has_arrived(64), is_whole);
    }
  });
  expect_with_setting("CARD_FAULT", "stall:1", [] {
    const Rig rig(efa_rights);
    SrdQp srd(rig);
    EXPECT_EQ(srd.outcome(IBV_WR_RDMA_READ, 8), efa_ok);
    for (int each = 0; each < 20; ++each) srd.post(IBV_WR_RDMA_READ, 8);
    EXPECT_TRUE(is_empty(srd.sends));
  });
  expect_with_setting("CARD_FAULT", "pace:2000000", [] {
    const Rig rig(efa_rights);
    SrdQp srd(rig);
    const auto start = std::chrono::steady_clock::now();
    for (int each = 0; each < 4; ++each) srd.post(IBV_WR_RDMA_READ, 8);
    for (int each = 0; each < 4; ++each) EXPECT_EQ(next_status(srd.sends), IBV_WC_SUCCESS);
    EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(8));
  });
}

}  // namespace
}  // namespace cards::selftest
