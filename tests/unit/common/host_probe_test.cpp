#include "common/host_probe.hpp"

#include <gtest/gtest.h>

namespace rdmabench {
namespace {

// With no length, the probe reads the clock once for each piece of work. Here a piece takes a millisecond.
std::optional<Duration> probe_with_steps_of(int64_t step, int64_t now) {
  return probe_host(Duration::zero(), [&] { return std::chrono::milliseconds(now++ / step * step); });
}

TEST(HostProbe, IsRightOnAClockThatMovesInStepsWhereverItStarts) {
  for (const int64_t step : {1, 4, 10}) {
    for (int64_t start = 0; start < step; ++start)
      EXPECT_EQ(probe_with_steps_of(step, start), std::chrono::milliseconds(1)) << step << " " << start;
  }
}

TEST(HostProbe, GivesNothingOnAClockThatStandsStill) {
  EXPECT_EQ(probe_with_steps_of(1'000'000, 0), std::nullopt);
}

}  // namespace
}  // namespace rdmabench
