// The emulated card runs only on x86-64. These run anywhere, on plain memory, and hold the WQEs against those
// that rdma-core's own helpers make.

#include "harness/verbs/mlx5/direct_qp.hpp"

#include <gmock/gmock.h>

#include <numeric>

namespace rdmabench::mlx5 {
namespace {

using Bytes = std::vector<uint8_t>;

Bytes bytes_at(const void* start, size_t count) {
  const auto* first = static_cast<const uint8_t*>(start);
  return {first, first + count};
}

class DirectWrite : public testing::TestWithParam<bool> {
 protected:
  static constexpr uint32_t qp_number = 0xabcdef;
  static constexpr size_t half = 256;

  DirectWrite() {
    std::iota(payload.begin(), payload.end(), 1);
    use_direct_posting(calls,
                       {.transport = &find_transport("rc"), .inline_bytes = 92, .operations = {Op::write}});
    request.wr.rdma = {0x1122334455667788, 0x99aabbcc};
  }

  // With a prebuilt WQE, or with one that is written as it is posted.
  void post() {
    if (!GetParam()) return post_or_fail(calls.post_send, &qp, &request);
    EXPECT_EQ(calls.prebuild(ring, {&request, 1}, wqes)(ring, &request, 1), 1);
  }

  Bytes expected_wqe(uint16_t index) const {
    mlx5_wqe_ctrl_seg control{};
    mlx5dv_set_ctrl_seg(&control, index, MLX5_OPCODE_RDMA_WRITE, 0, qp_number, MLX5_WQE_CTRL_CQ_UPDATE, 8, 0,
                        0);
    Bytes wqe = bytes_at(&control, sizeof control);
    wqe.insert(wqe.end(), {0x11, 0x22, 0x33, 0x44, 0x55, 0x66, 0x77, 0x88, 0x99, 0xaa,
                           0xbb, 0xcc, 0,    0,    0,    0,    0x80, 0,    0,    92});
    wqe.insert(wqe.end(), payload.begin(), payload.end());
    return wqe;
  }

  alignas(2 * half) std::array<uint8_t, 2 * half> doorbell_register{};
  std::array<Block, 4> send_queue{};
  std::array<__be32, 2> records{};
  std::array<uint8_t, 92> payload{};
  ibv_sge buffer{reinterpret_cast<uintptr_t>(payload.data()), 92, 0};
  ibv_send_wr request{.wr_id = 7,
                      .sg_list = &buffer,
                      .num_sge = 1,
                      .opcode = IBV_WR_RDMA_WRITE,
                      .send_flags = IBV_SEND_INLINE | IBV_SEND_SIGNALED};
  ibv_qp qp{.qp_num = qp_number, .qp_type = IBV_QPT_RC};
  Doorbell doorbell;
  DirectQp direct{&qp,
                  {.dbrec = records.data(),
                   .sq = {send_queue.data(), 4, 64},
                   .rq = {nullptr, 4, 16},
                   .bf = {doorbell_register.data(), half}},
                  doorbell,
                  true};
  Calls calls;
  PrebuiltRing ring{.qp = &qp, .requests = &request};
  QuotaVector<Block> wqes;
};

TEST_P(DirectWrite, WrapsTheRingAndItsCounterAndTakesTheRegistersHalvesInTurn) {
  direct.blocks_posted = 0xffff;
  post();
  const Bytes wqe = expected_wqe(0xffff);
  EXPECT_EQ(bytes_at(&send_queue[3], 64), bytes_at(wqe.data(), 64));
  EXPECT_EQ(bytes_at(send_queue.data(), 64), bytes_at(&wqe[64], 64));
  EXPECT_EQ(bytes_at(doorbell_register.data(), 128), wqe);
  EXPECT_EQ(be32toh(records[MLX5_SND_DBR]), 1);
  EXPECT_EQ(direct.send_ids[3], 7);
  post();
  EXPECT_EQ(bytes_at(&doorbell_register[half], 128), expected_wqe(1));
}

TEST_P(DirectWrite, APlainDoorbellIsTheFirstEightBytes) {
  direct.blueflame_blocks = 1;
  post();
  Bytes rung = bytes_at(expected_wqe(0).data(), 8);
  rung.resize(2 * half);
  EXPECT_EQ(bytes_at(doorbell_register.data(), 2 * half), rung);
}

INSTANTIATE_TEST_SUITE_P(PrebuiltOrNot, DirectWrite, testing::Bool());

}  // namespace
}  // namespace rdmabench::mlx5
