#include "harness/verbs/addressed_send_queue.hpp"

#include <algorithm>

namespace rdmabench {
namespace {

constexpr int most_sends_polled = 16;

}  // namespace

AddressedSendQueues::AddressedSendQueues(const Endpoint& endpoint, const QueueShape& shape)
    : post_(endpoint.calls().post_send),
      poll_(endpoint.calls().poll),
      cq_(endpoint.send_cq()),
      // An extended poll can take only one completion on some providers, which shows in the poll batch.
      poll_batch_(endpoint.spec().options.cq.extended && shape.poll_batch == 1 ? 1 : most_sends_polled),
      postlist_(shape.postlist),
      unposted_(endpoint.spec().send_queues()),
      unposted_end_(unposted_.data()) {
  const QpSpec& sender = endpoint.spec().sender();
  const uint64_t length = requests_per_qp(shape);
  queues_.reserve(unposted_.size());
  for (size_t qp = 0; qp < unposted_.size(); ++qp) {
    AddressedSendQueue& queue = queues_.emplace_back(AddressedSendQueue(endpoint.send_qps()[qp], shape));
    queue.build_ring(length,
                     {.num_sge = static_cast<int>(sender.sges),
                      .opcode = names_of(*sender.operations.begin()).opcode,
                      .send_flags = sender.inline_bytes > 0 ? unsigned{IBV_SEND_INLINE} : 0U},
                     {}, 1);
    for (uint64_t index = 0; index < length; ++index) {
      queue.requests_[index].next = &queue.requests_[(index + 1) % length];
      if ((index + 1) % shape.signal_every == 0) queue.requests_[index].send_flags |= IBV_SEND_SIGNALED;
    }
  }
}

void AddressedSendQueues::begin_list(AddressedSendQueue& queue, PollGuard& guard) {
  queue.left_in_list_ = 0;
  if (queue.list_ != nullptr) {
    post_list(queue);
  } else {
    *unposted_end_++ = &queue;
  }
  await_room(queue, 1, guard);
  const int64_t length = std::min(queue.room_, postlist_);
  queue.room_ -= length;
  queue.left_in_list_ = length - 1;
  queue.list_ = queue.next_;
}

int AddressedSendQueues::poll() {
  std::array<ibv_wc, most_sends_polled> completions;
  const int count = poll_(cq_, poll_batch_, completions.data());
  if (count == 0) return 0;
  if (count < 0) fail_poll();
  for (const ibv_wc& completion : std::span(completions.data(), count)) {
    check_completion(completion);
    queue_of<SendQueue>(completion.wr_id, Tag::send).retire();
  }
  return count;
}

void AddressedSendQueues::await_completion(PollGuard& guard) {
  int count = 0;
  while ((count = poll()) == 0) guard.idle();
  guard.note_completions(count);
}

void AddressedSendQueues::drain(PollGuard& guard) {
  for (const SendQueue& queue : queues_) {
    for (; queue.awaits_completion(); guard.busy()) await_completion(guard);
  }
}

}  // namespace rdmabench
