// The ways in which SRD reorders. With a hold that outlasts the test only doorbells release requests, so the
// outcome is exact.

#include <numeric>
#include <set>

#include "tests/cards/selftest/srd_rig.hpp"

namespace cards::selftest {
namespace {

using Ids = std::vector<uint64_t>;

constexpr const char* endless_hold = "1000000000000";
constexpr uint64_t numbered_messages = 100;

Ids drain(const End& end, bool by_immediate) {
  Ids ids;
  for (ibv_wc completion{}; ibv_poll_cq(end.cq, 1, &completion) == 1;)
    ids.push_back(by_immediate ? be32toh(completion.imm_data) : completion.wr_id);
  return ids;
}

// Each has a doorbell of its own.
void send_numbered(SrdQp& srd) {
  for (uint64_t id = 0; id < numbered_messages; ++id) {
    srd.rig.post_receive(srd.receives, 8);
    srd.post(IBV_WR_SEND_WITH_IMM, 8, [&](SrdRequest& request) { request.id = id; });
  }
}

Ids order_of_arrival() {
  const Rig rig(efa_rights);
  SrdQp srd(rig);
  send_numbered(srd);
  return drain(srd.receives, true);
}

Ids first_of(const Ids& ids) {
  return {ids.begin(), ids.begin() + 12};
}

TEST(EfaReordering, LaterDoorbellsOvertakeAndCompletionsTakeYetAnotherOrder) {
  const auto send = [] {
    setenv("CARD_LOG", "1", 1);
    const Rig rig(efa_rights);
    SrdQp srd(rig);
    send_numbered(srd);
    Ids arrived = drain(srd.receives, true);
    const Ids completed = drain(srd.sends, false);
    EXPECT_FALSE(std::ranges::is_sorted(arrived));
    EXPECT_FALSE(std::ranges::is_sorted(completed));
    // What has completed has arrived.
    std::erase_if(arrived, [&](uint64_t id) { return std::ranges::count(completed, id) == 0; });
    EXPECT_THAT(arrived, testing::UnorderedElementsAreArray(completed));
    EXPECT_NE(arrived, completed);
  };
  expect_with_setting("CARD_HOLD", endless_hold, send, "overtaken=[1-9][0-9] late_cqes=[1-9][0-9] torn=0");
}

TEST(EfaReordering, TheSeedAloneGivesTheOrder) {
  const auto expect_order = [](const char* seed, const Ids& order) {
    expect_with_setting("CARD_SEED", seed, [&] {
      setenv("CARD_HOLD", endless_hold, 1);
      EXPECT_EQ(first_of(order_of_arrival()), order);
      EXPECT_EQ(order_of_arrival(), order_of_arrival());
    });
  };
  expect_order("1", {0, 1, 2, 3, 4, 5, 6, 9, 10, 8, 12, 13});
  expect_order("2", {1, 2, 3, 4, 0, 5, 6, 7, 8, 10, 12, 13});
}

TEST(EfaReordering, CanBeTurnedOff) {
  expect_with_setting("CARD_REORDER", "0", [] {
    Ids posted(numbered_messages);
    std::iota(posted.begin(), posted.end(), 0);
    EXPECT_EQ(order_of_arrival(), posted);
  });
}

TEST(EfaReordering, NothingIsHeldForEverOrSentTwice) {
  const Rig rig(efa_rights);
  SrdQp srd(rig);
  // The rings wrap several times.
  for (int lap = 0; lap < 5; ++lap) {
    send_numbered(srd);
    std::set<uint64_t> arrived;
    std::set<uint64_t> completed;
    for (uint64_t each = 0; each < numbered_messages; ++each) {
      arrived.insert(be32toh(next_completion(srd.receives).imm_data));
      completed.insert(next_completion(srd.sends).wr_id);
    }
    EXPECT_EQ(arrived.size(), numbered_messages);
    EXPECT_EQ(completed, arrived);
    EXPECT_TRUE(is_empty(srd.receives));
  }
}

TEST(EfaReordering, AWritesLastByteLandsBeforeTheRestAndItsImmediateAfter) {
  const auto write_slots = [] {
    constexpr size_t slot = 64;
    Rig rig(efa_rights);
    std::fill_n(rig.memory.begin(), slot, 1);
    SrdQp srd(rig, writes);
    int torn = 0;
    for (size_t id = 0; id < target_at / slot; ++id) {
      rig.post_receive(srd.receives, 0);
      srd.post(IBV_WR_RDMA_WRITE_WITH_IMM, slot, [&](SrdRequest& request) {
        request.id = id;
        request.remote_address += id * slot;
      });
      if (rig.memory[target_at + (id + 1) * slot - 1] == 1 && rig.memory[target_at + id * slot] == 0) ++torn;
      for (const uint64_t whole : drain(srd.receives, true))
        EXPECT_TRUE(rig.has_arrived(slot, target_at + whole * slot));
    }
    EXPECT_GE(torn, 5);
  };
  // The new process runs the test from its start, and must not open the card before the body does.
  if (std::getenv("EFA_WRITES") == nullptr) {
    if (!can_write_on_srd(Rig(efa_rights))) GTEST_SKIP() << "this provider has no WRITE";
    setenv("EFA_WRITES", "1", 1);
  }
  expect_with_setting("CARD_HOLD", endless_hold, write_slots);
}

}  // namespace
}  // namespace cards::selftest
