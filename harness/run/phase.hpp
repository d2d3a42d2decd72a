#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "common/clock.hpp"
#include "harness/plan/workload.hpp"

namespace rdmabench {

// A repetition runs its loop twice. Each round of a check run counts as a timed phase.
enum class Phase { warm_up, timed };

// The messages that a target's sources sent it in this phase. It is unknown until they have finished.
using ExpectedCount = std::atomic<uint64_t>;
constexpr uint64_t count_unknown = UINT64_MAX;

inline bool is_known(const ExpectedCount& expected) {
  return expected.load(std::memory_order_acquire) != count_unknown;
}

// The flags by which a rank's control thread and one of its workers keep step through a phase.
struct SyncFlags {
  std::atomic<bool>& ready;     // the worker spins
  const std::atomic<bool>& go;  // the sources may start
  const ExpectedCount& expected;
  // When the measured sources stopped, or 0. Until the release it may cover only those of this rank.
  const std::atomic<Ticks>& ended_at;
  const std::atomic<bool>& released;  // every rank is through the phase
};

// What a source did between its first post and its last completion.
struct PhaseResult {
  uint64_t operations = 0;  // that completed, or were answered
  uint64_t unanswered = 0;
  Ticks ticks = 0;
};

inline Ticks deadline_of(const Limit& limit, Ticks start) {
  return limit.duration ? start + Clock::get().ticks(*limit.duration) : UINT64_MAX;
}

// The conversions go through signed integers, for which each is one instruction.
inline uint64_t nearest_nanosecond(Ticks ticks, double ns_per_tick) {
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): never negative
  return static_cast<int64_t>(static_cast<double>(static_cast<int64_t>(ticks)) * ns_per_tick + 0.5);
}

// The result is at least 1 ns, so that a count can be divided by it.
inline Duration duration_of(Ticks ticks) {
  return Duration(std::max<uint64_t>(nearest_nanosecond(ticks, Clock::get().ns_per_tick), 1));
}

// On UC and UD a receiver takes the missing messages for lost after this long a silence.
inline Duration late_message_wait(bool any_arrived) {
  return std::chrono::milliseconds(any_arrived ? 50 : 1000);
}

// How long a request on UC or UD may go unanswered before it counts as lost.
inline Ticks patience_after(Ticks longest_round_trip, Duration timeout) {
  const Clock& clock = Clock::get();
  const Ticks usual = longest_round_trip == 0
                          ? clock.ticks(late_message_wait(false))
                          : std::max(20 * longest_round_trip, clock.ticks(std::chrono::milliseconds(20)));
  return std::min(usual, clock.ticks(timeout / 4));
}

}  // namespace rdmabench
