#pragma once

#include <algorithm>

#include "harness/kernels/pair_queues.hpp"

namespace rdmabench {

// Returns how many messages arrived, once the expected ones have or, on UC and UD, have stopped arriving.
// `note` sees the completion of each.
template <typename Note>
uint64_t receive_messages(PairQueues& queues, PollGuard& guard, const ExpectedCount& expected, Note note) {
  const int poll_batch = static_cast<int>(queues.completions.size());
  const uint64_t received_before = queues.received();
  for (;;) {
    const ibv_wc* completion = queues.completions.data();
    const int count =
        queues.connection.calls.poll(queues.connection.cq, poll_batch, queues.completions.data());
    if (count > 0) {
      const ibv_wc* end = completion + count;
      do {
        check_completion(*completion);
        if (tag_of(completion->wr_id) == Tag::receive) [[likely]] {
          note(*completion);
          queue_of<PrebuiltRecvQueue>(completion->wr_id, Tag::receive).consume();
        } else {
          queue_of<CreditWriter>(completion->wr_id, Tag::credit).on_completion();
        }
      } while (++completion != end);
      guard.note_completions(count);
      guard.busy();
      continue;
    }
    if (count < 0) fail_poll();
    if (!guard.idle() || !is_known(expected)) continue;
    const uint64_t received = queues.received() - received_before;
    if (received >= expected) return received;
    guard.set_patient(false);
    const Duration patience = std::min(late_message_wait(received > 0), guard.timeout() / 2);
    if (!queues.shape.reliable() && guard.quiet() > Clock::get().ticks(patience)) return received;
  }
}

}  // namespace rdmabench
