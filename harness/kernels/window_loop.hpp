#pragma once

// The loop that keeps each send queue full.

#include <functional>
#include <span>
#include <vector>

#include "harness/kernels/pair_kernel.hpp"

namespace rdmabench {

// The rare steps are out of line, so that the loop keeps its registers.
[[gnu::noinline]] PrebuiltSendQueue& refill_starved(PairQueues& queues);

// Fills the queues of targets that share a QP a postlist at a time, so that the QP goes from one target to
// the next. Their completions then keep that order up.
[[gnu::noinline]] void fill_in_turn(PairQueues& queues);

struct Ending {
  std::function<bool(Ticks start)> is_due;
  Ticks start = 0;
  bool has_come = false;

  // Returns whether it cut the queues short just now.
  [[gnu::noinline]] bool look_for(PairQueues& queues);
};

// A watch that costs nothing.
struct Unwatched {
  void start(Ticks /*time*/) {}
  void note(uint64_t /*completions*/, uint64_t /*unfinished_qps*/) {}
};

// A watch of this kind is told before queues are refilled, and afterwards of each and of its completions.
template <typename Watch>
concept TimesRequests = requires(Watch watch, PrebuiltSendQueue& queue) {
  watch.read_clock();
  watch.refilled(queue, 0);
};

// Completions refill the QP that they came from, so no time goes into looking over the other QPs.
template <typename Watch = Unwatched>
[[gnu::noinline]] PhaseResult post_until(PairQueues& queues, PollGuard& guard,
                                         std::function<bool(Ticks start)> is_over, Watch&& watch = {}) {
  const Calls& calls = queues.connection.calls;
  const int64_t signal_every = queues.shape.signal_every;
  const int poll_batch = static_cast<int>(queues.completions.size());
  const uint64_t sent_before = queues.sent();
  std::vector<SendRun> runs(poll_batch);
  Ending ending{std::move(is_over)};
  const auto read_clock = [&] {
    if constexpr (TimesRequests<Watch>) watch.read_clock();
  };
  const auto refilled = [&](const PrebuiltSendQueue& queue, int64_t completions) {
    if constexpr (TimesRequests<Watch>) watch.refilled(queue, completions);
  };
  const auto look_for_end = [&] {
    read_clock();
    if (!ending.look_for(queues)) return;
    for (const PrebuiltSendQueue& sender : queues.senders) refilled(sender, 0);
  };

  ending.start = Clock::get().now();
  watch.start(ending.start);
  if (queues.shape.targets > 1) fill_in_turn(queues);
  for (PrebuiltSendQueue& sender : queues.senders) {
    sender.refill(0);
    refilled(sender, 0);
  }
  while (queues.backlog.unfinished > 0) {
    const int count =
        calls.poll_runs(calls.poll, queues.connection.cq, poll_batch, queues.completions.data(), runs.data());
    if (count > 0) {
      read_clock();
      int64_t completions = 0;
      for (const SendRun& run : std::span(runs.data(), count)) {
        completions += run.completions;
        auto& queue = queue_of<PrebuiltSendQueue>(run.id, Tag::send);
        queue.refill(run.completions * signal_every);
        refilled(queue, run.completions);
      }
      watch.note(completions, queues.backlog.unfinished);
      guard.note_completions(completions);
      if (guard.busy()) [[unlikely]]
        look_for_end();
    } else {
      guard.set_sleepless(queues.backlog.first_starved != nullptr);
      if (guard.idle()) [[unlikely]]
        look_for_end();
    }
    if (queues.backlog.first_starved != nullptr) {
      read_clock();
      refilled(refill_starved(queues), 0);
    }
  }
  const Ticks end = Clock::get().now();
  return {.operations = queues.sent() - sent_before, .ticks = end - ending.start};
}

// For a flow group whose role is load. The result is the part beside the measured flows, if that held a
// completion.
PhaseResult keep_window_in_background(PairQueues& queues, Worker& worker);

}  // namespace rdmabench
