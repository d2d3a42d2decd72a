#include "harness/kernels/loops.hpp"

#include <algorithm>

#include "harness/verbs/queue_sizes.hpp"

namespace rdmabench {

void prepare_window(PairQueues& queues, const Limit& limit) {
  if (queues.workload.loop != Loop::stream) return;
  const size_t qps = queues.senders.size();
  for (size_t qp = 0; qp < qps; ++qp) {
    queues.senders[qp].begin_window(limit.operations ? share_of(*limit.operations, qp, qps) : UINT64_MAX);
  }
}

Window run_source(PairQueues& queues, PollGuard& guard, const Limit& limit) {
  const Loop loop = queues.workload.loop;
  if (loop == Loop::ping_pong) return ping(queues, guard, limit);
  Window window = (loop == Loop::stream ? send_stream
                   : loop == Loop::open ? send_on_schedule
                                        : time_batches)(queues, guard, limit);
  if (queues.wiring.completions_prove_delivery || fetches(queues.workload.op)) return window;
  const Ticks start = Clock::get().now();
  queues.post_flushes();
  drain(queues, guard);
  // An open loop is judged against its schedule, which has no place for this round trip.
  if (loop != Loop::open) window.ticks += Clock::get().now() - start;
  return window;
}

void run_target(PairQueues& queues, PollGuard& guard, const Announcement& sent) {
  guard.set_patient(true);
  (queues.workload.loop == Loop::ping_pong ? pong : receive_stream)(queues, guard, sent);
  guard.set_patient(false);
  drain(queues, guard);
}

void warm_up(PairQueues& queues, PollGuard& guard, const Limit& limit) {
  const Clock& clock = Clock::get();
  const Deadline end = clock.time() + *limit.duration;
  uint64_t left = limit.operations.value_or(UINT64_MAX);
  Duration last{};
  for (uint64_t count = 1; left > 0; count *= 2) {
    const auto start = clock.time();
    // Once the queues are full, ending a window early still means waiting for all that is in them.
    if (count > 1 && 2 * last > end - start) {
      left = std::min(
          left, static_cast<uint64_t>(static_cast<double>(count) * std::max(to_seconds(end - start), 0.0) /
                                      to_seconds(2 * last)));
    }
    const Limit part{std::min(count, left), std::max<Duration>(end - start, Duration(1))};
    if (left == 0 || *limit.duration == Duration::zero()) return;
    prepare_window(queues, part);
    run_source(queues, guard, part);
    left -= *part.operations;
    last = std::max<Duration>(clock.time() - start, Duration(1));
  }
}

Ticks patience_after(Ticks longest_round_trip, Duration timeout) {
  const Clock& clock = Clock::get();
  const Ticks usual = longest_round_trip == 0
                          ? clock.ticks(late_message_wait(false))
                          : std::max(20 * longest_round_trip, clock.ticks(std::chrono::milliseconds(20)));
  return std::min(usual, clock.ticks(timeout / 4));
}

void drain(PairQueues& queues, PollGuard& guard) {
  while (queues.awaits_completion()) {
    while (!queues.absorb_completion()) guard.idle();
    do guard.busy();
    while (queues.absorb_completion());
  }
}

}  // namespace rdmabench
