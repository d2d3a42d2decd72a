#pragma once

#include <cstdint>
#include <ctime>
#include <string>

#include "common/units.hpp"

namespace rdmabench {

using Ticks = uint64_t;

struct MonotonicSource {
  static Ticks now() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return static_cast<Ticks>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
  }
};

// The CPU's own counter. The fence keeps the reading behind the load that saw a message arrive.
struct CounterSource {
  static Ticks now() {
#if defined(__x86_64__)
    uint64_t low = 0;
    uint64_t high = 0;
    asm volatile("lfence; rdtsc" : "=a"(low), "=d"(high) : : "memory");
    return high << 32 | low;
#elif defined(__aarch64__)
    uint64_t ticks = 0;
    asm volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
    return ticks;
#else
    return MonotonicSource::now();
#endif
  }
};

// The clock of the timed loops: the CPU's counter where it is invariant, else CLOCK_MONOTONIC.
// Readings from different hosts are never compared.
struct Clock {
  bool uses_counter = false;
  double ns_per_tick = 1;
  double resolution_ns = 1;  // the smallest step seen between readings
  double cost_ns = 0;        // of one reading
  std::string source;

  // Calibrated on first use, which takes about 20 ms.
  static const Clock& get();

  Ticks now() const { return uses_counter ? CounterSource::now() : MonotonicSource::now(); }
  Ticks ticks(Duration duration) const {
    return static_cast<Ticks>(static_cast<double>(duration.count()) / ns_per_tick);
  }
  double nanoseconds(Ticks ticks) const { return static_cast<double>(ticks) * ns_per_tick; }
};

}  // namespace rdmabench
