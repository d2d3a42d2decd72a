#include "common/host_probe.hpp"

#include <algorithm>
#include <array>

namespace rdmabench {

// Results of different dates are compared by this, so the work must never change.
Duration probe_host() {
  // Several independent chains keep the core as busy as a polling loop does, so a busy sibling slows both.
  constexpr size_t chains = 8;
  constexpr size_t steps = 2048;
  constexpr uint64_t odd = 0xD6E8FEB86659FD93;
  std::array<volatile uint64_t, 1024> table{};
  std::array<Duration, 7> times{};
  std::array<uint64_t, chains> states{1, 2, 3, 4, 5, 6, 7, 8};
  for (Duration& time : times) {
    const Deadline start = std::chrono::steady_clock::now();
    for (size_t step = 0; step < steps; ++step) {
      for (size_t chain = 0; chain < chains; ++chain) {
        volatile uint64_t& cell = table[(step * chains + chain) % table.size()];
        states[chain] = (states[chain] ^ states[chain] >> 29) * odd + cell;
        cell = states[chain];
      }
    }
    time = std::chrono::steady_clock::now() - start;
  }
  // The median leaves out a cold start and an interrupt.
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace rdmabench
