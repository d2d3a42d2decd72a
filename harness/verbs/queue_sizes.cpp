#include "harness/verbs/queue_sizes.hpp"

#include <algorithm>
#include <numeric>

namespace rdmabench {

uint64_t least_depth(uint64_t postlist, uint64_t signal_every) {
  return signal_every - std::gcd(postlist, signal_every) + postlist;
}

uint64_t default_signal_interval(uint64_t postlist, uint64_t depth) {
  return std::max<uint64_t>(std::min<uint64_t>(64, depth / 2) / postlist, 1) * postlist;
}

uint64_t credit_batch(uint64_t rx_depth, uint64_t rx_postlist, uint64_t postlist) {
  if (rx_depth + 1 < postlist + rx_postlist) return 0;
  const uint64_t largest = std::min(rx_depth / 4, rx_depth + 1 - postlist);
  return std::max<uint64_t>(largest / rx_postlist, 1) * rx_postlist;
}

uint64_t slots_for_period(uint64_t wanted, uint64_t period) {
  if (wanted >= period) return wanted / period * period;
  uint64_t slots = std::max<uint64_t>(wanted, 1);
  while (period % slots != 0) --slots;
  return slots;
}

uint64_t ring_length(uint64_t period, uint64_t unit, uint64_t usual) {
  constexpr uint64_t longest_period = 1024;
  return round_up(usual, period <= longest_period ? period : unit);
}

}  // namespace rdmabench
