#pragma once

#include <atomic>
#include <cstdint>

#include "harness/kernels/pair_queues.hpp"
#include "harness/verbs/poll_guard.hpp"

namespace rdmabench {

// What a source did between its first post and its last completion.
struct Window {
  uint64_t operations = 0;  // that completed, or were answered
  uint64_t unanswered = 0;
  Ticks ticks = 0;
};

// How many messages the source sent in this window: unknown until it has finished.
using Announcement = std::atomic<uint64_t>;
constexpr uint64_t not_announced = UINT64_MAX;

// A stream counts requests, and shares them among its QPs. The others count round trips.
void prepare_window(PairQueues& queues, const Limit& limit);
Window run_source(PairQueues& queues, PollGuard& guard, const Limit& limit);

// Returns once the announced messages have arrived or, on UC and UD, have stopped arriving.
void run_target(PairQueues& queues, PollGuard& guard, const Announcement& sent);

// Windows of 1, 2, 4... operations, so that a slow link is never handed more than the time allows.
void warm_up(PairQueues& queues, PollGuard& guard, const Limit& limit);

// Polls until nothing signalled is outstanding.
void drain(PairQueues& queues, PollGuard& guard);

// On UC and UD a datagram is taken for lost after this long a silence: longer if none has come at all.
inline Duration late_message_wait(bool any_arrived) {
  return std::chrono::milliseconds(any_arrived ? 50 : 1000);
}

// How long a request on UC or UD may go unanswered before it counts as lost.
Ticks patience_after(Ticks longest_round_trip, Duration timeout);

// What a flow in the background is told by the flows that it runs beside, and tells them.
struct BackgroundCues {
  std::atomic<bool>& running;
  const std::atomic<bool>& others_began;
  const std::atomic<bool>& others_ended;
  const std::atomic<bool>& stop;
};

// Streams until told to stop, and drains. The window is the part beside the others, if that held a
// completion.
Window stream_in_background(PairQueues& queues, PollGuard& guard, const BackgroundCues& sync);

// Times one operation after another for as long as the others run.
Window time_in_background(PairQueues& queues, PollGuard& guard, const BackgroundCues& sync);

// The loops themselves, which run_source() and run_target() choose from.
Window send_stream(PairQueues& queues, PollGuard& guard, const Limit& limit);
void receive_stream(PairQueues& queues, PollGuard& guard, const Announcement& sent);
Window time_batches(PairQueues& queues, PollGuard& guard, const Limit& limit);
Window send_on_schedule(PairQueues& queues, PollGuard& guard, const Limit& limit);
Window ping(PairQueues& queues, PollGuard& guard, const Limit& limit);
void pong(PairQueues& queues, PollGuard& guard, const Announcement& sent);

inline Ticks deadline_of(const Limit& limit, Ticks start) {
  return limit.duration ? start + Clock::get().ticks(*limit.duration) : UINT64_MAX;
}

// Signed conversions are single instructions.
inline uint64_t nearest_nanosecond(Ticks ticks, double ns_per_tick) {
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): never negative
  return static_cast<int64_t>(static_cast<double>(static_cast<int64_t>(ticks)) * ns_per_tick + 0.5);
}

// Never none, so that it can be divided by.
inline Duration duration_of(Ticks ticks) {
  return Duration(std::max<uint64_t>(nearest_nanosecond(ticks, Clock::get().ns_per_tick), 1));
}

}  // namespace rdmabench
