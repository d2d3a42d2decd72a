#include "harness/control/watchdog.hpp"

#include <gtest/gtest.h>

namespace rdmabench {
namespace {

using namespace std::chrono_literals;

TEST(Watchdog, NamesTheRankThatIsSilent) {
  Watchdog watchdog({1, 2}, 10s);
  Deadline now = std::chrono::steady_clock::now();
  for (int beat = 0; beat < 40; ++beat) {
    EXPECT_EQ(watchdog.silent_rank(), std::nullopt);
    watchdog.advance(now += 250ms);
    watchdog.heard(1);
  }
  EXPECT_EQ(watchdog.silent_rank(), 2);
  EXPECT_FALSE(watchdog.stalled());
}

TEST(Watchdog, DoesNotCountTimeSpentSuspended) {
  Watchdog watchdog({1}, 100ms);
  watchdog.advance(deadline_in(1h));
  EXPECT_EQ(watchdog.silent_rank(), std::nullopt);
  EXPECT_FALSE(watchdog.stalled());
}

}  // namespace
}  // namespace rdmabench
