// A sender that writes its own WQEs and rings its own doorbells, rightly and then in each wrong way.

#include <infiniband/mlx5dv.h>
#include <sys/mman.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <numeric>

#include "tests/cards/selftest/rig.hpp"

namespace cards::selftest {
namespace {

struct Wqe {
  template <typename Segment>
  void append(const Segment& segment) {
    std::memcpy(bytes() + size, &segment, sizeof segment);
    size += sizeof segment;
  }

  char* bytes() { return reinterpret_cast<char*>(words.data()); }
  uint32_t blocks() const { return (size + 63) / 64; }

  std::array<uint64_t, 64> words{};
  uint32_t size = sizeof(mlx5_wqe_ctrl_seg);
};

struct Control {
  uint32_t index;
  uint32_t qp_number;
  uint32_t segments;
  uint8_t opcode = MLX5_OPCODE_RDMA_WRITE;
  uint8_t flags = MLX5_WQE_CTRL_CQ_UPDATE;
};

class DirectSender {
 public:
  explicit DirectSender(const Rig& rig, const Shape& shape = {}) : end(rig.looped(shape)), rig_(rig) {
    mlx5dv_obj objects{.qp = {end.qp, &qp}, .cq = {end.cq, &cq}};
    if (mlx5dv_init_obj(&objects, MLX5DV_OBJ_QP | MLX5DV_OBJ_CQ) != 0) throw std::runtime_error("no mlx5dv");
  }

  // A WRITE of that many bytes of inline data, without its control segment.
  Wqe inline_write(uint32_t length) const {
    Wqe wqe;
    wqe.append(mlx5_wqe_raddr_seg{htobe64(rig_.address(target_at)), htobe32(rig_.mr->rkey)});
    wqe.append(htobe32(MLX5_INLINE_SEG | length));
    std::memcpy(wqe.bytes() + wqe.size, rig_.memory.data(), length);
    wqe.size = (wqe.size + length + 15) / 16 * 16;
    return wqe;
  }

  // Gives it a control segment, and copies it to the ring.
  Wqe place(Wqe wqe, const std::function<void(Control&)>& spoil = {}) {
    Control control{.index = posted, .qp_number = end.qp->qp_num, .segments = wqe.size / 16};
    if (spoil) spoil(control);
    const mlx5_wqe_ctrl_seg segment{.opmod_idx_opcode = htobe32(control.index << 8 | control.opcode),
                                    .qpn_ds = htobe32(control.qp_number << 8 | control.segments),
                                    .fm_ce_se = control.flags};
    std::memcpy(wqe.bytes(), &segment, sizeof segment);
    for (size_t block = 0; block < wqe.blocks(); ++block)
      std::memcpy(static_cast<char*>(qp.sq.buf) + size_t{64} * (posted++ % qp.sq.wqe_cnt),
                  &wqe.words[8 * block], 64);
    return wqe;
  }

  void write_record() const { __atomic_store_n(&qp.dbrec[MLX5_SND_DBR], htobe32(posted), __ATOMIC_SEQ_CST); }

  void store_words(const Wqe& wqe, const std::vector<size_t>& order) {
    auto* bell = static_cast<volatile uint64_t*>(qp.bf.reg) + half * qp.bf.size / 8;
    for (const size_t word : order) bell[word] = wqe.words[word];
    std::atomic_signal_fence(std::memory_order_seq_cst);
    half ^= 1;
  }

  void ring(const Wqe& wqe, size_t words = 1) {
    write_record();
    std::vector<size_t> order(words);
    std::iota(order.begin(), order.end(), 0);
    store_words(wqe, order);
  }

  // The card completes a request within its doorbell.
  mlx5_cqe64& take_cqe() {
    mlx5_cqe64& cqe = static_cast<mlx5_cqe64*>(cq.buf)[polled_ % cq.cqe_cnt];
    EXPECT_NE(mlx5dv_get_cqe_opcode(&cqe), MLX5_CQE_INVALID);
    EXPECT_EQ(mlx5dv_get_cqe_owner(&cqe), polled_ / cq.cqe_cnt % 2);
    cq.dbrec[0] = htobe32(++polled_);
    return cqe;
  }

  // 0 for a success.
  int take_syndrome() {
    mlx5_cqe64& cqe = take_cqe();
    if (mlx5dv_get_cqe_opcode(&cqe) == MLX5_CQE_REQ) return 0;
    EXPECT_EQ(mlx5dv_get_cqe_opcode(&cqe), MLX5_CQE_REQ_ERR);
    return reinterpret_cast<const uint8_t*>(&cqe)[offsetof(mlx5_err_cqe, syndrome)];
  }

  const End end;
  mlx5dv_qp qp{};
  mlx5dv_cq cq{};
  uint16_t posted = 0;
  size_t half = 0;

 private:
  const Rig& rig_;
  uint32_t polled_ = 0;
};

class Direct : public CardTest {
 protected:
  Wqe next_wqe(uint32_t length = 8) { return sender.place(sender.inline_write(length)); }

  void expect_refused(const std::function<void(Control&)>& spoil, const std::string& rule) {
    DirectSender fresh(rig);
    fresh.place(fresh.inline_write(24), spoil);
    fresh.ring(fresh.place(fresh.inline_write(8)));
    EXPECT_EQ(fresh.take_syndrome(), MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR);
    EXPECT_EQ(fresh.take_syndrome(), MLX5_CQE_SYNDROME_WR_FLUSH_ERR);
    expect_broken_rule(rule);
  }

  DirectSender sender{rig};
};

// WQEs of three blocks wrap the ring at every place, and these are enough to wrap the 16-bit counter too.
TEST_F(Direct, WqesWrapTheRingAndTheCounter) {
  for (uint32_t each = 0; each < 22'000; ++each) {
    const uint16_t index = sender.posted;
    rig.memory[149] = each;
    sender.ring(next_wqe(150), each < sender.qp.sq.wqe_cnt ? 24 : 1);
    mlx5_cqe64& cqe = sender.take_cqe();
    ASSERT_EQ(mlx5dv_get_cqe_opcode(&cqe), MLX5_CQE_REQ);
    ASSERT_EQ(be16toh(cqe.wqe_counter), index);
    ASSERT_TRUE(rig.has_arrived(150));
  }
}

TEST_F(Direct, ControlSegmentIsChecked) {
  expect_refused([](Control& control) { ++control.index; }, "has the index 1");
  expect_refused([](Control& control) { ++control.qp_number; }, "has the QPN");
  expect_refused([](Control& control) { control.segments = 0; }, "has a ds of 0");
  expect_refused([](Control& control) { control.segments = 1; }, "no room for its remote address");
  expect_refused([](Control& control) { control.segments = 3; }, "no room for its 24 B of inline data");
  expect_refused([](Control& control) { control.opcode = 0x3f; }, "unknown opcode");
  expect_refused([](Control& control) { control.opcode = MLX5_OPCODE_RDMA_READ; },
                 "fetches into inline data");
}

TEST_F(Direct, DoorbellBeforeItsRecord) {
  sender.store_words(next_wqe(), {0});
  expect_broken_rule("the doorbell record is still 0");
  EXPECT_FALSE(rig.has_arrived(8));
}

TEST_F(Direct, RecordThatCountsRequestsInPlaceOfBlocks) {
  const Wqe wqe = next_wqe(100);
  sender.posted = 1;
  sender.ring(wqe);
  expect_broken_rule("ends beyond the doorbell record");
}

TEST_F(Direct, DoorbellOfTheFirstWqeInPlaceOfTheLast) {
  const Wqe first = next_wqe();
  next_wqe();
  sender.ring(first);
  expect_broken_rule("the doorbell has index 0");
}

TEST_F(Direct, DoorbellOnAnotherQpsPage) {
  const DirectSender same_page(rig);
  sender.qp.bf.reg = DirectSender(rig).qp.bf.reg;
  sender.ring(next_wqe());
  expect_broken_rule("has another page");
}

TEST_F(Direct, DoorbellInTwoHalvesOfFourBytes) {
  const uint64_t head = next_wqe().words[0];
  sender.write_record();
  auto* bell = static_cast<volatile uint32_t*>(sender.qp.bf.reg);
  bell[0] = head;
  bell[1] = head >> 32;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  EXPECT_EQ(sender.take_syndrome(), 0);
}

TEST_F(Direct, BlueflameThatDiffersFromTheRing) {
  Wqe wqe = next_wqe();
  ++wqe.words[2];
  sender.ring(wqe, 8);
  expect_broken_rule("differs from the WQE in the ring");
}

TEST_F(Direct, BlueflameOfPartOfABlock) {
  sender.ring(next_wqe(), 6);
  sender.ring(next_wqe(), 2);
  expect_broken_rule("stops after 48 B");
  ibv_destroy_qp(sender.end.qp);
  expect_broken_rule("stops after 16 B");
}

TEST_F(Direct, BlueflameOfTooManyBlocks) {
  sender.ring(next_wqe(), 16);
  expect_broken_rule("goes on past");
}

TEST_F(Direct, BlueflameOutOfOrder) {
  const Wqe wqe = next_wqe();
  sender.write_record();
  sender.store_words(wqe, {0, 1, 3, 2, 4, 5, 6, 7});
  expect_broken_rule("out of order");
}

TEST_F(Direct, BlueflameLongerThanTheRegister) {
  sender.ring(next_wqe(230), 32);
  expect_broken_rule("longer than the register");
}

TEST_F(Direct, OnlyBlueflameMustAlternateHalves) {
  for (const size_t words : {1, 1, 8}) {
    EXPECT_EQ(take_messages(), "");
    sender.half = 0;
    sender.ring(next_wqe(), words);
  }
  expect_broken_rule("same half");
}

TEST_F(Direct, SendQueueOverrunByUnsignalledRequests) {
  const auto post = [&] {
    sender.ring(sender.place(sender.inline_write(8), [](Control& c) { c.flags = 0; }));
  };
  for (uint32_t each = 0; each < sender.qp.sq.wqe_cnt; ++each) post();
  EXPECT_EQ(take_messages(), "");
  post();
  expect_broken_rule("send queue overran");
}

TEST_F(Direct, ReceiveQueueOverrun) {
  sender.qp.dbrec[MLX5_RCV_DBR] = htobe32(sender.qp.rq.wqe_cnt + 1);
  rig.post(sender.end, IBV_WR_SEND, 8);
  expect_broken_rule("receive queue overran");
}

TEST_F(Direct, CqOverrunByAStaleConsumerIndex) {
  for (uint32_t each = 0; each < sender.cq.cqe_cnt; ++each) sender.ring(next_wqe());
  EXPECT_EQ(take_messages(), "");
  sender.ring(next_wqe());
  expect_broken_rule("by its consumer index");
}

TEST_F(Direct, UpTo32BytesAreScatteredToTheCqe) {
  for (const uint32_t length : {32, 33}) {
    rig.post_receive(sender.end, 64);
    rig.post(sender.end, IBV_WR_SEND, length);
    const mlx5_cqe64& cqe = sender.take_cqe();
    EXPECT_EQ((cqe.op_own & MLX5_INLINE_SCATTER_32) != 0, length == 32);
    EXPECT_EQ(std::memcmp(reinterpret_cast<const char*>(&cqe), rig.memory.data(), 32) == 0, length == 32);
    EXPECT_EQ(rig.has_arrived(length), length == 33);
    EXPECT_EQ(sender.take_syndrome(), 0);
  }
}

TEST_F(Direct, AddressVectorIsChecked) {
  ibv_ah_attr attributes = rig.own_address();
  mlx5dv_ah handle{};
  mlx5dv_obj objects{.ah = {ibv_create_ah(rig.pd, &attributes), &handle}};
  ASSERT_EQ(mlx5dv_init_obj(&objects, MLX5DV_OBJ_AH), 0);
  const auto first_opcode = [&](mlx5_wqe_av vector, uint32_t mark) {
    DirectSender datagrams(rig, {.type = IBV_QPT_UD});
    rig.post_receive(datagrams.end, 40);
    vector.key.qkey.qkey = htobe32(qkey);
    vector.dqp_dct = htobe32(mark | datagrams.end.qp->qp_num);
    Wqe wqe;
    wqe.append(vector);
    datagrams.ring(datagrams.place(wqe, [](Control& control) { control.opcode = MLX5_OPCODE_SEND; }));
    return mlx5dv_get_cqe_opcode(&datagrams.take_cqe());
  };
  EXPECT_EQ(first_opcode(*handle.av, MLX5_EXTENDED_UD_AV), MLX5_CQE_RESP_SEND);
  EXPECT_EQ(first_opcode(*handle.av, 0), MLX5_CQE_REQ_ERR);
  expect_broken_rule("not marked extended");
  EXPECT_EQ(first_opcode({}, MLX5_EXTENDED_UD_AV), MLX5_CQE_REQ_ERR);
  expect_broken_rule(rig.is_roce() ? "without the MAC" : "without a LID");
}

TEST(Doorbell, StoreOfAnotherSizeEndsTheProcess) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto store_two_bytes = [] {
    const Rig rig;
    *static_cast<volatile uint16_t*>(DirectSender(rig).qp.bf.reg) = 1;
  };
  EXPECT_DEATH(store_two_bytes(), "touches a doorbell page, and is no plain store");
}

TEST(Doorbell, HandlerLetsARealCrashThrough) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto crash = [] {
    const Rig rig;
    *static_cast<volatile uint64_t*>(mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = 1;
  };
  EXPECT_EXIT(crash(), testing::KilledBySignal(SIGSEGV), "");
}

// Each round of this loop is twelve instructions, among them a reading of the TSC, a fence and a locked one.
TEST(Meter, CountsEveryInstructionOnce) {
  const auto run_known_loop = [] {
    const Rig rig;
    DirectSender sender(rig);
    std::vector<uint64_t> heads(64);
    for (uint64_t& head : heads)
      head = sender.place(sender.inline_write(8), [](Control& control) { control.flags = 0; }).words[0];
    uint64_t rounds = 0;
    asm volatile(R"(
     1: mov (%[heads],%[rounds],8), %%r8
        inc %[rounds]
        mov %k[rounds], %%eax
        bswap %%eax
        mov %%eax, (%[record])
        sfence
        mov %%r8, (%[bell])
        rdtsc
        lock orl $0, (%[heads])
        nop
        cmp $64, %[rounds]
        jne 1b)"
                 : [rounds] "+&r"(rounds)
                 : [heads] "r"(heads.data()), [record] "r"(&sender.qp.dbrec[MLX5_SND_DBR]),
                   [bell] "r"(sender.qp.bf.reg)
                 : "rax", "rdx", "r8", "memory", "cc");
  };
  expect_with_setting("CARD_COUNT", "sends:16,32", run_known_loop,
                      "^emulated card: count requests=32 instructions=12.00 program=12.00 libraries=0.00 "
                      "locked=1.000 fences=1.000 system_calls=0.000\n$");
}

}  // namespace
}  // namespace cards::selftest
