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

// A clock that stands in for the host's in tests. It moves only while every thread that has joined it waits.
struct ClockDriver {
  double ns_per_tick;
  Ticks (*now)();
  void (*join)();
  void (*leave)();
  // May return early. The caller must look at all that it waits for before it calls again.
  void (*wait)(Ticks until);
};

// The driver's clock if there is one, else CLOCK_MONOTONIC.
struct SoftwareSource {
  static Ticks now();
};

// The clock of the timed loops: the CPU's counter where it is invariant, else the software source.
// Readings from different hosts are never compared.
struct Clock {
  const ClockDriver* driver = nullptr;
  bool uses_counter = false;
  double ns_per_tick = 1;
  double resolution_ns = 1;  // the smallest step seen between readings
  double cost_ns = 0;        // of one reading
  std::string source;

  // Calibrated on first use, which takes about 20 ms.
  static const Clock& get();
  // For tests, before get(). A skew makes the clock run fast by that share, or slow if it is negative.
  static void drive_by(const ClockDriver& driver);
  static void skew_by(double share);

  Ticks now() const { return uses_counter ? CounterSource::now() : SoftwareSource::now(); }
  // Unlike now(), this can be compared between the processes of one host.
  Deadline time() const;
  // ClockDriver::wait, until a time().
  void wait_driven(Deadline until = Deadline::max()) const;
  Ticks ticks(Duration duration) const {
    return static_cast<Ticks>(static_cast<double>(duration.count()) / ns_per_tick);
  }
  double nanoseconds(Ticks ticks) const { return static_cast<double>(ticks) * ns_per_tick; }
};

// While it lives, a driven clock moves only when this thread waits for it.
class ClockHold {
 public:
  ClockHold();
  ClockHold(const ClockHold&) = delete;
  ClockHold& operator=(const ClockHold&) = delete;
  ~ClockHold();
};

}  // namespace rdmabench
