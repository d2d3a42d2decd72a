#include "harness/kernels/loops.hpp"

namespace rdmabench {
namespace {

uint64_t total_sent(const PairQueues& queues) {
  uint64_t count = 0;
  for (const PrebuiltSendQueue& sender : queues.senders) count += sender.sent();
  return count;
}

// Each completion refills the QP that it came from, so the cost of a request does not depend on the number of
// QPs.
template <typename IsOver>
Window stream_until(PairQueues& queues, PollGuard& guard, IsOver is_over) {
  const PostSend post = queues.wiring.calls.post_send;
  const int64_t postlist = queues.workload.postlist;
  const int64_t signal_every = queues.workload.signal_every;
  const int poll_batch = static_cast<int>(queues.completions.size());
  SendBacklog& backlog = queues.backlog;
  const uint64_t sent_before = total_sent(queues);

  const Ticks start = Clock::get().now();
  bool cut = false;
  for (PrebuiltSendQueue& sender : queues.senders) sender.refill(post, postlist, 0);
  while (backlog.unfinished > 0) {
    const ibv_wc* completion = queues.completions.data();
    const int count = queues.wiring.calls.poll(queues.wiring.cq, poll_batch, queues.completions.data());
    bool chores = false;
    if (count > 0) {
      const ibv_wc* end = completion + count;
      do {
        check_completion(*completion);
        queue_of<PrebuiltSendQueue>(completion->wr_id, Tag::send).refill(post, postlist, signal_every);
      } while (++completion != end);
      chores = guard.busy();
    } else {
      if (count < 0) fail_poll();
      guard.set_sleepless(backlog.first_starved != nullptr);
      chores = guard.idle();
    }
    if (backlog.first_starved != nullptr) backlog.take_starved().refill(post, postlist, 0);
    if (chores && !cut && is_over(start)) [[unlikely]] {
      cut = true;
      for (PrebuiltSendQueue& sender : queues.senders) sender.cut_short();
    }
  }
  const Ticks end = Clock::get().now();
  return {.operations = total_sent(queues) - sent_before, .ticks = end - start};
}

}  // namespace

Window send_stream(PairQueues& queues, PollGuard& guard, const Limit& limit) {
  return stream_until(queues, guard, [&](Ticks start) { return guard.now() >= deadline_of(limit, start); });
}

Window stream_in_background(PairQueues& queues, PollGuard& guard, const BackgroundCues& sync) {
  // With the queue always full, as many requests complete between two moments as are posted.
  std::optional<Window> first;
  std::optional<Window> last;
  prepare_window(queues, {});
  const uint64_t filled = total_sent(queues) + queues.workload.depth;
  const Window whole = stream_until(queues, guard, [&](Ticks /*start*/) {
    const Window mark{.operations = total_sent(queues), .ticks = guard.now()};
    if (mark.operations > filled && !sync.running) sync.running = true;
    if (!sync.others_began) first = mark;
    if (sync.others_ended && !last) last = mark;
    guard.give_way();
    return sync.stop.load();
  });
  if (!first || !last || last->operations <= first->operations) return whole;
  return {.operations = last->operations - first->operations, .ticks = last->ticks - first->ticks};
}

void receive_stream(PairQueues& queues, PollGuard& guard, const Announcement& sent) {
  const int poll_batch = static_cast<int>(queues.completions.size());
  const uint64_t received_before = queues.received();
  for (;;) {
    const ibv_wc* completion = queues.completions.data();
    const int count = queues.wiring.calls.poll(queues.wiring.cq, poll_batch, queues.completions.data());
    if (count > 0) {
      const ibv_wc* end = completion + count;
      do {
        check_completion(*completion);
        if (tag_of(completion->wr_id) == Tag::receive) [[likely]] {
          queue_of<PrebuiltRecvQueue>(completion->wr_id, Tag::receive).consume();
        } else {
          queue_of<CreditWriter>(completion->wr_id, Tag::credit).on_completion();
        }
      } while (++completion != end);
      guard.busy();
      continue;
    }
    if (count < 0) fail_poll();
    if (!guard.idle() || sent.load(std::memory_order_acquire) == not_announced) continue;
    const uint64_t received = queues.received() - received_before;
    if (received >= sent) return;
    guard.set_patient(false);
    const Duration patience = std::min(late_message_wait(received > 0), guard.timeout() / 2);
    if (!queues.workload.reliable() && guard.quiet() > Clock::get().ticks(patience)) return;
  }
}

}  // namespace rdmabench
