#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "common/journal.hpp"
#include "tools/sweep/schedule.hpp"
#include "tools/sweep/sweep_plan.hpp"

namespace rdmabench {

// Gives more repetitions to the points that are too noisy to be judged, once the planned ones are done.
struct ExtraRounds {
  const SweepPlan& plan;
  const BegunPoints& points;  // which `take` adds to
  const TimeBudget& budget;
  std::function<bool(const PointResult&)> can_be_judged;
  std::function<void(const Turn&)> take;
  std::function<void(const std::string&)> notice;

  // Until no point needs more, or the time is spent. The rounds are shuffled, and count down from -1.
  void run(uint64_t seed) const;
};

}  // namespace rdmabench
