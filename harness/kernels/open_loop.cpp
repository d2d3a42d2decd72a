#include <algorithm>
#include <span>

#include "harness/kernels/loops.hpp"

namespace rdmabench {
namespace {

// Sets out what is offered, and returns when to stop posting. Requests that are late get as long again, so
// that a stall at the end of the window still shows in the tail.
Ticks make_offer(OpenLoopBooks& books, const Limit& limit, bool is_poisson) {
  const Ticks length = limit.duration ? Clock::get().ticks(*limit.duration) : 0;
  books.offered = limit.operations.value_or(UINT64_MAX);
  if (limit.duration) books.offered = std::min(books.offered, books.schedule.count_due_before(length));
  books.offered_in = books.offered == limit.operations ? books.schedule.due(books.offered) : length;
  // A saturated rate is counted from gaps between completions, so an idle device must be held to the same.
  if (is_poisson && books.offered > 1) {
    const Ticks last = books.schedule.due(books.offered - 1);
    books.offered_in = std::max(books.offered_in, last + last / (books.offered - 1));
  }
  return limit.duration ? 2 * length : UINT64_MAX;
}

// Each latency runs from when the request was due, even if the queue was full then.
template <typename Source>
Window send_on_schedule_with(PairQueues& queues, PollGuard& guard, const Limit& limit) {
  const PostSend post = queues.wiring.calls.post_send;
  const double ns_per_tick = Clock::get().ns_per_tick;
  const int poll_batch = static_cast<int>(queues.completions.size());
  OpenLoopBooks& books = *queues.open_loop;
  const uint64_t mask = books.posted_at.size() - 1;
  PrebuiltSendQueue& sender = queues.senders.front();
  const Ticks give_up = make_offer(books, limit, queues.workload.poisson);
  uint64_t most = books.offered;
  uint64_t posted = 0;
  uint64_t completed = 0;
  Ticks quickest = books.quickest;
  Ticks due = books.schedule.due(0);
  Ticks now = 0;

  for (const Ticks start = Source::now(); completed < most;) {
    const int count = queues.wiring.calls.poll(queues.wiring.cq, poll_batch, queues.completions.data());
    if (count < 0) fail_poll();
    now = Source::now() - start;
    for (const ibv_wc& completion : std::span(queues.completions.data(), count)) {
      check_completion(completion);
      sender.retire();
      const Ticks service = now - books.posted_at[completed & mask];
      quickest = std::min(quickest, service);
      books.service.record(nearest_nanosecond(service, ns_per_tick));
      queues.latencies->record(nearest_nanosecond(now - books.schedule.due(completed++), ns_per_tick));
    }
    if (now >= give_up) [[unlikely]]
      most = posted;
    for (int burst = 0; burst < poll_batch && due <= now && posted < most && sender.reserve(1); ++burst) {
      sender.post_reserved(post, 1);
      books.lateness.record(nearest_nanosecond(now - due, ns_per_tick));
      books.posted_at[posted++ & mask] = now;
      due = books.schedule.due(posted);
    }
    // Waiting for the next request to fall due is no stall, and no time to yield the CPU.
    if (count > 0 || (completed == posted && due > now)) {
      if (guard.busy()) guard.rest(start + due);
    } else {
      guard.idle(posted < most && due > now ? start + due : UINT64_MAX);
    }
  }
  books.quickest = quickest;
  return {.operations = completed, .ticks = now};
}

}  // namespace

Window send_on_schedule(PairQueues& queues, PollGuard& guard, const Limit& limit) {
  return (Clock::get().uses_counter ? send_on_schedule_with<CounterSource>
                                    : send_on_schedule_with<SoftwareSource>)(queues, guard, limit);
}

}  // namespace rdmabench
