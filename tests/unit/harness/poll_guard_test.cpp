#include "harness/verbs/poll_guard.hpp"

#include <gtest/gtest.h>

namespace rdmabench {
namespace {

// The share of a very long run, beside which the real waits here are nothing. 0 stands for an empty poll.
// The counts are in units of so many completions, which by default fill such a run.
double share_behind(std::initializer_list<uint64_t> polls, uint32_t unit = 100'000'000) {
  const Ticks run = Clock::get().ticks(std::chrono::seconds(10'000'000));
  StepFlags flags;
  PollGuard guard({.step_flags = &flags, .timeout = std::chrono::hours(1), .least_backlog = 8 * unit});
  for (int round = 0; round < 1000; ++round) {
    for (const uint64_t count : polls) {
      if (count == 0) {
        guard.idle();
      } else {
        guard.note_completions(count * unit);
        guard.busy();
      }
    }
  }
  return static_cast<double>(guard.time_behind(run)) / static_cast<double>(run);
}

TEST(PollGuard, ALoopIsBehindOnlyWhereItFindsABacklogWithoutWaiting) {
  EXPECT_NEAR(share_behind({16, 8}), 1, 1e-6);
  EXPECT_NEAR(share_behind({1, 2, 7}), 0, 1e-6);
  EXPECT_NEAR(share_behind({0, 16}), 0, 1e-6);
  EXPECT_NEAR(share_behind({0, 0, 16, 16, 16, 16}), 0.75, 1e-6);
}

TEST(PollGuard, TheTimeBetweenRareCompletionsIsNoSparePolling) {
  // 10^11 completions of 50 us each account for half of the run.
  EXPECT_NEAR(share_behind({1, 2, 7}, 10'000'000), 0.5, 1e-3);
}

}  // namespace
}  // namespace rdmabench
