#include "harness/kernels/loops.hpp"

namespace rdmabench {
namespace {

uint64_t total_sent(const Station& station) {
  uint64_t count = 0;
  for (const SendQueue& sender : station.senders) count += sender.sent();
  return count;
}

// Each completion refills the QP that it came from, so the cost of a request does not depend on the number of
// QPs.
template <typename IsOver>
Window stream_until(Station& station, Watch& watch, IsOver is_over) {
  const PostSend post = station.wiring.calls.post_send;
  const int64_t postlist = station.workload.postlist;
  const int64_t signal_every = station.workload.signal_every;
  const int poll_batch = static_cast<int>(station.completions.size());
  Backlog& backlog = station.backlog;
  const uint64_t sent_before = total_sent(station);

  const Ticks start = Clock::get().now();
  bool cut = false;
  for (SendQueue& sender : station.senders) sender.refill(post, postlist, 0);
  while (backlog.unfinished > 0) {
    const ibv_wc* completion = station.completions.data();
    const int count = station.wiring.calls.poll(station.wiring.cq, poll_batch, station.completions.data());
    bool chores = false;
    if (count > 0) {
      const ibv_wc* end = completion + count;
      do {
        check_completion(*completion);
        queue_of<SendQueue>(completion->wr_id, Tag::send).refill(post, postlist, signal_every);
      } while (++completion != end);
      chores = watch.busy();
    } else {
      if (count < 0) fail_poll();
      watch.set_sleepless(backlog.first_starved != nullptr);
      chores = watch.idle();
    }
    if (backlog.first_starved != nullptr) backlog.take_starved().refill(post, postlist, 0);
    if (chores && !cut && is_over(start)) [[unlikely]] {
      cut = true;
      for (SendQueue& sender : station.senders) sender.cut_short();
    }
  }
  const Ticks end = Clock::get().now();
  return {.operations = total_sent(station) - sent_before, .ticks = end - start};
}

}  // namespace

Window send_stream(Station& station, Watch& watch, const Limit& limit) {
  return stream_until(station, watch, [&](Ticks start) { return watch.now() >= deadline_of(limit, start); });
}

Window stream_in_background(Station& station, Watch& watch, const BackgroundCues& cues) {
  // With the queue always full, as many requests complete between two moments as are posted.
  std::optional<Window> first;
  std::optional<Window> last;
  prepare_window(station, {});
  const uint64_t filled = total_sent(station) + station.workload.depth;
  const Window whole = stream_until(station, watch, [&](Ticks /*start*/) {
    const Window mark{.operations = total_sent(station), .ticks = watch.now()};
    if (mark.operations > filled && !cues.running) cues.running = true;
    if (!cues.others_began) first = mark;
    if (cues.others_ended && !last) last = mark;
    watch.give_way();
    return cues.stop.load();
  });
  if (!first || !last || last->operations <= first->operations) return whole;
  return {.operations = last->operations - first->operations, .ticks = last->ticks - first->ticks};
}

void receive_stream(Station& station, Watch& watch, const Announcement& sent) {
  const int poll_batch = static_cast<int>(station.completions.size());
  const uint64_t received_before = station.received();
  for (;;) {
    const ibv_wc* completion = station.completions.data();
    const int count = station.wiring.calls.poll(station.wiring.cq, poll_batch, station.completions.data());
    if (count > 0) {
      const ibv_wc* end = completion + count;
      do {
        check_completion(*completion);
        if (tag_of(completion->wr_id) == Tag::receive) [[likely]] {
          queue_of<ReceiveQueue>(completion->wr_id, Tag::receive).consume();
        } else {
          queue_of<CreditWriter>(completion->wr_id, Tag::credit).on_completion();
        }
      } while (++completion != end);
      watch.busy();
      continue;
    }
    if (count < 0) fail_poll();
    if (!watch.idle() || sent.load(std::memory_order_acquire) == not_announced) continue;
    const uint64_t received = station.received() - received_before;
    if (received >= sent) return;
    watch.set_patient(false);
    const Duration patience = std::min(straggler_wait(received > 0), watch.timeout() / 2);
    if (!station.workload.reliable() && watch.quiet() > Clock::get().ticks(patience)) return;
  }
}

}  // namespace rdmabench
