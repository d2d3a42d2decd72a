#include "harness/kernels/schedule.hpp"

#include <algorithm>
#include <cmath>

#include "common/pattern.hpp"

namespace rdmabench {

Schedule::Schedule(double ticks_per_request, bool poisson, uint64_t seed, double phase)
    : lap_(ticks_per_request * lap_length), within_lap_(lap_length) {
  double sum = 0;
  for (uint64_t index = 0; index < lap_length; ++index) {
    within_lap_[index] = sum;
    const double uniform = std::ldexp(static_cast<double>(mix_bits(mix_bits(seed) + index) >> 11), -53);
    sum += poisson ? -std::log1p(-uniform) : 1;
  }
  for (double& time : within_lap_) time = time / sum * lap_ + phase * ticks_per_request;
}

uint64_t Schedule::count_due_before(Ticks end) const {
  uint64_t low = 0;
  auto high = (static_cast<uint64_t>(static_cast<double>(end) / lap_) + 1) * lap_length;
  while (low < high) {
    const uint64_t middle = low + (high - low) / 2;
    if (due(middle) < end) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace rdmabench
