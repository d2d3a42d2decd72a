#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <ctime>
#include <limits>

namespace simnic {

// In ticks short enough to time one byte on a fast link.
using Time = uint64_t;
constexpr Time ticks_per_ns = 32;
constexpr Time never = std::numeric_limits<Time>::max();
constexpr uint64_t ns_per_second = 1'000'000'000;

constexpr Time from_ns(double ns) {
  return static_cast<Time>(ns * ticks_per_ns);
}

inline timespec to_timespec(Time time) {
  const uint64_t ns = time / ticks_per_ns;
  return {static_cast<time_t>(ns / ns_per_second), static_cast<long>(ns % ns_per_second)};
}

// Something that serves one request at a time: the NIC's pipeline, or one direction of a link.
class alignas(64) Resource {
 public:
  // Returns when the work ends.
  Time reserve(Time earliest, Time duration) {
    if (duration == 0) return earliest;
    Time free_at = free_at_.load(std::memory_order_relaxed);
    while (!free_at_.compare_exchange_weak(free_at, std::max(free_at, earliest) + duration)) {
    }
    return std::max(free_at, earliest) + duration;
  }

 private:
  std::atomic<Time> free_at_;
};

}  // namespace simnic
