#include "tools/sweep/schedule.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "common/pattern.hpp"

namespace rdmabench {

void for_each_turn(const std::vector<int>& repetitions, bool shuffled, uint64_t seed,
                   const std::function<void(const Turn&)>& take) {
  const size_t points = repetitions.size();
  std::vector<int> taken(points);
  const auto take_next = [&](size_t position, int64_t round) {
    const int repetition = taken[position]++;
    take({position, repetition, mix_bits(seed + 1 + repetition * points + position), round});
  };
  if (!shuffled || points == 0) {
    for (size_t position = 0; position < points; ++position) {
      while (taken[position] < repetitions[position]) take_next(position, 0);
    }
    return;
  }

  std::vector<size_t> order(points);
  std::iota(order.begin(), order.end(), 0);
  std::mt19937_64 random(seed);
  const int64_t rounds = std::ranges::max(repetitions);
  for (int64_t round = 0; round < rounds; ++round) {
    // The standard fixes the generator's numbers, but not what std::shuffle makes of them.
    for (size_t left = points; left > 1; --left) std::swap(order[left - 1], order[random() % left]);
    for (const size_t position : order) {
      // A point with fewer repetitions than there are rounds sits out some, at even intervals.
      if (taken[position] * rounds < (round + 1) * repetitions[position]) take_next(position, round);
    }
  }
}

}  // namespace rdmabench
