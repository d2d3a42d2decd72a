#pragma once

#include <cstdint>
#include <vector>

#include "common/clock.hpp"
#include "common/histogram.hpp"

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

// What an open loop keeps beside its latencies.
struct OpenLoopBooks {
  Schedule schedule;
  std::vector<Ticks> posted_at;  // of the requests in flight; a power of two of them
  HistogramRecorder lateness;    // from when a request was due until it was posted
  HistogramRecorder service;     // from then until it completed
  uint64_t offered = 0;          // in the last window
  Ticks offered_in = 0;
  Ticks quickest = UINT64_MAX;  // from a post to its completion, in any window
};

}  // namespace rdmabench
