// The faults and the log.

#include <chrono>

#include "tests/cards/selftest/rig.hpp"

namespace cards::selftest {
namespace {

TEST(Fault, DamagesEveryNthPayload) {
  expect_with_setting("CARD_FAULT", "damage:3", [] {
    const Rig rig;
    const End end = rig.looped();
    for (int message = 1; message <= 7; ++message) {
      rig.post(end, IBV_WR_RDMA_WRITE, 0);
      rig.post(end, IBV_WR_RDMA_WRITE, 64);
      EXPECT_EQ(next_status(end), IBV_WC_SUCCESS);
      EXPECT_EQ(next_status(end), IBV_WC_SUCCESS);
      EXPECT_EQ(rig.has_arrived(64), message % 3 != 0) << message;
    }
  });
}

TEST(Fault, FailsTheNthRequest) {
  expect_with_setting("CARD_FAULT", "error:2", [] {
    const Rig rig;
    const End end = rig.looped();
    for (const ibv_wc_status status : {IBV_WC_SUCCESS, IBV_WC_REM_ACCESS_ERR, IBV_WC_WR_FLUSH_ERR}) {
      rig.post(end, IBV_WR_RDMA_WRITE, 8);
      EXPECT_EQ(next_status(end), status);
    }
  });
}

TEST(Fault, StallsAfterNRequests) {
  expect_with_setting("CARD_FAULT", "stall:1", [] {
    const Rig rig;
    const End end = rig.looped();
    for (int each = 0; each < 2; ++each) rig.post(end, IBV_WR_RDMA_WRITE, 8);
    EXPECT_EQ(next_status(end), IBV_WC_SUCCESS);
    EXPECT_TRUE(is_empty(end));
  });
}

// A busy machine can only make it slower, so the bound holds at any load.
TEST(Fault, PacesRequests) {
  expect_with_setting("CARD_FAULT", "pace:5000000", [] {
    const Rig rig;
    const End end = rig.looped();
    const auto start = std::chrono::steady_clock::now();
    for (int each = 0; each < 4; ++each) rig.post(end, IBV_WR_RDMA_WRITE, 8);
    for (int each = 0; each < 4; ++each) EXPECT_EQ(next_status(end), IBV_WC_SUCCESS);
    EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(20));
  });
}

TEST(Fault, ThatIsMalformedEndsTheProcess) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto open_card = [] {
    setenv("CARD_FAULT", "damage:x", 1);
    const Rig rig;
  };
  EXPECT_EXIT(open_card(), testing::ExitedWithCode(2), "CARD_FAULT=damage:x is not");
}

// A context has four registers for one QP each, and twelve to share.
TEST(Log, DescribesEachQp) {
  const auto use_qps = [] {
    const Rig rig;
    for (int each = 0; each < 20; ++each)
      rig.post(rig.looped(), IBV_WR_RDMA_WRITE, 28,
               [](ibv_send_wr& wr) { wr.send_flags |= IBV_SEND_INLINE; });
  };
  expect_with_setting("CARD_LOG", "1", use_qps,
                      "emulated card: qp type=RC qpn=0x[0-9a-f]+ wqes=1 wqe_bytes=64.0 inlined=1 doorbells=1 "
                      "blueflames=1 cqes=1 sq_bytes=[0-9]+ register=[0-9]+.[01] shared=0 .* shared=1 ");
}

}  // namespace
}  // namespace cards::selftest
