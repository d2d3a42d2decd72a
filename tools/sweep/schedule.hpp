#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace rdmabench {

// One repetition of one point.
struct Turn {
  size_t position = 0;  // in the plan
  int repetition = 0;
  uint64_t seed = 0;  // of its payloads
  int64_t round = 0;
};

// The order of a run's repetitions, given how many each point has. Unshuffled, it is point by point.
//
// Shuffled, it is in rounds, each of which has a point at most once and an order of its own. So drift falls
// on all points alike, and an interrupted run has about as much of each. The order follows from the seed
// alone, on any machine and in any release, because an interrupted run takes it up again.
void for_each_turn(const std::vector<int>& repetitions, bool shuffled, uint64_t seed,
                   const std::function<void(const Turn&)>& take);

}  // namespace rdmabench
