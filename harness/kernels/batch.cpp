#include "harness/kernels/loops.hpp"

namespace rdmabench {
namespace {

// Timed from before the first post until the one completion has been polled.
template <typename Source>
Window time_batches_with(PairQueues& queues, PollGuard& guard, const Limit& limit) {
  const PostSend post = queues.wiring.calls.post_send;
  const Poll poll = queues.wiring.calls.poll;
  const int64_t batch = queues.workload.batch;
  const int64_t postlist = queues.workload.postlist;
  const double ns_per_tick = Clock::get().ns_per_tick;
  const uint64_t most = limit.operations.value_or(UINT64_MAX);
  HistogramRecorder& latencies = *queues.latencies;
  ibv_wc completion;

  const Ticks first = Source::now();
  const Ticks deadline = deadline_of(limit, first);
  Ticks end = first;
  uint64_t done = 0;
  for (; done < most && (end < deadline || done == 0); ++done) {
    PrebuiltSendQueue& sender = queues.senders[queues.turn];
    if (++queues.turn == queues.senders.size()) queues.turn = 0;
    if (!sender.reserve(batch)) [[unlikely]] {
      guard.set_sleepless(true);
      do {
        queues.absorb_completion();
        guard.idle();
      } while (!sender.reserve(batch));
      guard.set_sleepless(false);
    }
    guard.postpone();

    const Ticks start = Source::now();
    int64_t left = batch;
    do sender.post_reserved(post, postlist);
    while ((left -= postlist) > 0);
    int count = 0;
    while ((count = poll(queues.wiring.cq, 1, &completion)) == 0) guard.idle();
    end = Source::now();

    if (count < 0) fail_poll();
    check_completion(completion);
    sender.retire();
    latencies.record(nearest_nanosecond(end - start, ns_per_tick));
    guard.busy();
  }
  return {.operations = done * batch, .ticks = end - first};
}

}  // namespace

Window time_batches(PairQueues& queues, PollGuard& guard, const Limit& limit) {
  return (Clock::get().uses_counter ? time_batches_with<CounterSource>
                                    : time_batches_with<SoftwareSource>)(queues, guard, limit);
}

Window time_in_background(PairQueues& queues, PollGuard& guard, const BackgroundCues& sync) {
  sync.running = true;
  guard.set_patient(true);
  while (!sync.others_began) guard.idle();
  guard.set_patient(false);
  Window all;
  do {
    const Window one = time_batches(queues, guard, {.operations = 1});
    all.operations += one.operations;
    all.ticks += one.ticks;
    guard.give_way();
  } while (!sync.others_ended);
  return all;
}

}  // namespace rdmabench
