#pragma once

#include <cstdint>
#include <vector>

#include "common/clock.hpp"

namespace rdmabench {

// When each request of an open loop is due, in ticks from the start. It is worked out beforehand, and nothing
// that happens moves it. The gaps repeat after a lap whose mean is exact, so memory does not grow with time.
class Schedule {
 public:
  // `phase`, from 0 up to 1, delays the first request by that much of a gap.
  Schedule(double ticks_per_request, bool poisson, uint64_t seed, double phase);

  Ticks due(uint64_t request) const {
    const uint64_t laps = request / lap_length;
    return static_cast<int64_t>(static_cast<double>(static_cast<int64_t>(laps)) * lap_ +
                                within_lap_[request % lap_length]);
  }

  uint64_t count_due_before(Ticks end) const;

 private:
  static constexpr uint64_t lap_length = 1 << 15;

  double lap_;
  std::vector<double> within_lap_;
};

}  // namespace rdmabench
