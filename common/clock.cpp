#include "common/clock.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <optional>
#include <thread>

#include "common/sysfs.hpp"

namespace rdmabench {
namespace {

std::optional<ClockDriver> chosen_driver;
double chosen_skew = 0;

bool counter_is_invariant() {
#if defined(__x86_64__)
  unsigned a = 0, b = 0, c = 0, d = 0;
  return __get_cpuid(0x80000007, &a, &b, &c, &d) != 0 && (d & (1U << 8)) != 0;
#elif defined(__aarch64__)
  return true;
#else
  return false;
#endif
}

struct Simultaneous {
  Ticks counter = 0;
  Ticks nanoseconds = 0;
};

// The tightest of several brackets, so that an interrupt between two readings does no harm.
Simultaneous read_both() {
  Simultaneous best;
  Ticks tightest = std::numeric_limits<Ticks>::max();
  for (int attempt = 0; attempt < 32; ++attempt) {
    const Ticks before = CounterSource::now();
    const Ticks nanoseconds = MonotonicSource::now();
    const Ticks width = CounterSource::now() - before;
    if (width < tightest) {
      tightest = width;
      best = {before + width / 2, nanoseconds};
    }
  }
  return best;
}

void measure_cost_and_resolution(Clock& clock) {
  std::array<Ticks, 129> readings{};
  Ticks quickest_burst = std::numeric_limits<Ticks>::max();
  Ticks smallest_step = std::numeric_limits<Ticks>::max();
  for (int burst = 0; burst < 8; ++burst) {
    for (Ticks& reading : readings) reading = clock.now();
    quickest_burst = std::min(quickest_burst, readings.back() - readings.front());
    for (size_t i = 1; i < readings.size(); ++i) {
      if (readings[i] > readings[i - 1]) {
        smallest_step = std::min(smallest_step, readings[i] - readings[i - 1]);
      }
    }
  }
  clock.cost_ns = clock.nanoseconds(quickest_burst) / (readings.size() - 1);
  if (smallest_step != std::numeric_limits<Ticks>::max()) {
    clock.resolution_ns = clock.nanoseconds(smallest_step);
  } else if (timespec coarse{}; clock_getres(CLOCK_MONOTONIC, &coarse) == 0) {
    clock.resolution_ns = static_cast<double>(coarse.tv_nsec);
  }
}

Clock calibrate() {
  if (chosen_driver) {
    return {.driver = &*chosen_driver,
            .ns_per_tick = chosen_driver->ns_per_tick,
            .source = "driven by the simulated NIC"};
  }
  Clock clock;
  clock.uses_counter = counter_is_invariant();
  if (clock.uses_counter) {
    const Simultaneous start = read_both();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    const Simultaneous end = read_both();
    clock.ns_per_tick = static_cast<double>(end.nanoseconds - start.nanoseconds) /
                        static_cast<double>(end.counter - start.counter);
#if defined(__x86_64__)
    clock.source = "tsc";
#else
    clock.source = "cntvct";
#endif
  } else {
    const auto kernel_source = read_text("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    clock.source = "CLOCK_MONOTONIC (" + kernel_source.value_or("unknown source") + ")";
  }
  measure_cost_and_resolution(clock);
  return clock;
}

Clock skewed(Clock clock) {
  if (chosen_skew == 0) return clock;
  clock.ns_per_tick *= 1 + chosen_skew;
  clock.source += ", SKEWED for a test";
  return clock;
}

}  // namespace

const Clock& Clock::get() {
  static const Clock clock = skewed(calibrate());
  return clock;
}

void Clock::drive_by(const ClockDriver& driver) {
  chosen_driver = driver;
}

void Clock::skew_by(double share) {
  chosen_skew = share;
}

Ticks SoftwareSource::now() {
  return chosen_driver ? chosen_driver->now() : MonotonicSource::now();
}

Deadline Clock::time() const {
  if (driver == nullptr) return std::chrono::steady_clock::now();
  return Deadline(Duration(static_cast<int64_t>(nanoseconds(driver->now()))));
}

void Clock::wait_driven(Deadline until) const {
  driver->wait(until == Deadline::max() ? UINT64_MAX : ticks(until.time_since_epoch()));
}

ClockHold::ClockHold() {
  if (chosen_driver) chosen_driver->join();
}

ClockHold::~ClockHold() {
  if (chosen_driver) chosen_driver->leave();
}

}  // namespace rdmabench
