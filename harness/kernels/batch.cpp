#include "harness/kernels/loops.hpp"

namespace rdmabench {
namespace {

// Timed from before the first post until the one completion has been polled.
template <typename Source>
Window time_batches_with(Station& station, Watch& watch, const Limit& limit) {
  const PostSend post = station.wiring.calls.post_send;
  const Poll poll = station.wiring.calls.poll;
  const int64_t batch = station.workload.batch;
  const int64_t postlist = station.workload.postlist;
  const double ns_per_tick = Clock::get().ns_per_tick;
  const uint64_t most = limit.operations.value_or(UINT64_MAX);
  HistogramRecorder& latencies = *station.latencies;
  ibv_wc completion;

  const Ticks first = Source::now();
  const Ticks deadline = deadline_of(limit, first);
  Ticks end = first;
  uint64_t done = 0;
  for (; done < most && (end < deadline || done == 0); ++done) {
    SendQueue& sender = station.senders[station.turn];
    if (++station.turn == station.senders.size()) station.turn = 0;
    if (!sender.reserve(batch)) [[unlikely]] {
      watch.set_sleepless(true);
      do {
        station.absorb_completion();
        watch.idle();
      } while (!sender.reserve(batch));
      watch.set_sleepless(false);
    }
    watch.postpone();

    const Ticks start = Source::now();
    int64_t left = batch;
    do sender.post_reserved(post, postlist);
    while ((left -= postlist) > 0);
    int count = 0;
    while ((count = poll(station.wiring.cq, 1, &completion)) == 0) watch.idle();
    end = Source::now();

    if (count < 0) fail_poll();
    check_completion(completion);
    sender.retire();
    latencies.record(nearest_nanosecond(end - start, ns_per_tick));
    watch.busy();
  }
  return {.operations = done * batch, .ticks = end - first};
}

}  // namespace

Window time_batches(Station& station, Watch& watch, const Limit& limit) {
  return (Clock::get().uses_counter ? time_batches_with<CounterSource>
                                    : time_batches_with<SoftwareSource>)(station, watch, limit);
}

Window time_in_background(Station& station, Watch& watch, const BackgroundCues& cues) {
  cues.running = true;
  watch.set_patient(true);
  while (!cues.others_began) watch.idle();
  watch.set_patient(false);
  Window all;
  do {
    const Window one = time_batches(station, watch, {.operations = 1});
    all.operations += one.operations;
    all.ticks += one.ticks;
    watch.give_way();
  } while (!cues.others_ended);
  return all;
}

}  // namespace rdmabench
