#pragma once

#include <span>
#include <vector>

#include "harness/verbs/endpoint.hpp"
#include "harness/verbs/queues.hpp"

namespace rdmabench {

// A receive queue for a loop that reads its messages. Each RECV goes back when the loop is done with it.
class AddressedRecvQueue : public RecvQueue {
 public:
  AddressedRecvQueue(ibv_qp* qp, PostRecv post, const QueueShape& shape, size_t index)
      : RecvQueue(qp, post, shape), index_(index) {}

  // Its place among the endpoint's receive queues.
  size_t index() const { return index_; }

  void post_now(ibv_recv_wr& request) { post_checked(&request); }
  void give_back(ibv_recv_wr& request) {
    request.next = waiting_;
    waiting_ = &request;
    if (!is_list_due()) return;
    post_checked(waiting_);
    waiting_ = nullptr;
  }

 private:
  ibv_recv_wr* waiting_ = nullptr;
  size_t index_;
};

// A RECV with a buffer of its own. Its completion leads back to it, so completions may come in any order.
struct RecvSlot {
  static constexpr uint32_t unused = UINT32_MAX;

  ibv_recv_wr request{};
  ibv_sge buffer{};
  AddressedRecvQueue* queue = nullptr;
  std::byte* end = nullptr;  // of the message
  uint32_t mark = unused;    // the loop's note of what it last took from here

  void give_back() { queue->give_back(request); }
};

// All the receive queues of an endpoint with separate CQs, kept full of RECVs.
class AddressedRecvQueues {
 public:
  // The messages are of `bytes` each, and land at the start of the region's slots from `first_slot` on.
  AddressedRecvQueues(const Endpoint& endpoint, const QueueShape& shape, const Region* region, uint64_t bytes,
                      uint64_t first_slot = 0);

  std::span<const ibv_wc> poll() {
    const int count = poll_(cq_, poll_batch_, completions_.data());
    if (count < 0) fail_poll();
    return {completions_.data(), static_cast<size_t>(count)};
  }

  static RecvSlot& slot_of(const ibv_wc& completion) {
    check_completion(completion);
    return queue_of<RecvSlot>(completion.wr_id, Tag::receive);
  }

  // Poisons all but the last `kept` bytes of each buffer, and drops the messages that have arrived.
  void clear(uint64_t kept);

  std::span<const RecvSlot> slots() const { return slots_; }

 private:
  PollCq poll_;
  ibv_cq* cq_;
  int poll_batch_;
  uint64_t bytes_;
  std::vector<ibv_wc> completions_;
  std::vector<AddressedRecvQueue> queues_;
  std::vector<RecvSlot> slots_;
};

}  // namespace rdmabench
