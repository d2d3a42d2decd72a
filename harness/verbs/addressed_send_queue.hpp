#pragma once

#include <array>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "harness/verbs/endpoint.hpp"
#include "harness/verbs/poll_guard.hpp"
#include "harness/verbs/queues.hpp"

namespace rdmabench {

// Where a request goes: the first 16 bytes of its `wr`, which hold a remote address or a datagram's
// destination.
class Route {
 public:
  Route() = default;
  Route(const Transport& transport, ibv_ah* handle, uint32_t qp) {
    ibv_send_wr request{};
    transport.address(request, {handle, qp});
    std::memcpy(bytes_.data(), &request.wr, sizeof bytes_);
  }
  Route(uint64_t address, const RegionName& region) {
    const decltype(ibv_send_wr::wr.rdma) rdma{address, region.key()};
    std::memcpy(bytes_.data(), &rdma, sizeof bytes_);
  }

  void aim(ibv_send_wr& request) const { std::memcpy(&request.wr, bytes_.data(), sizeof bytes_); }

 private:
  std::array<uint64_t, 2> bytes_{};
};

// A send queue whose requests are linked in a circle, and are aimed as the loop needs them. A request and its
// buffer are used again only once it has been retired.
class AddressedSendQueue : public SendQueue {
 public:
  std::span<ibv_send_wr> requests() { return requests_; }

 private:
  friend class AddressedSendQueues;

  AddressedSendQueue(ibv_qp* qp, const QueueShape& shape) : SendQueue(qp, shape) {}

  ibv_send_wr* list_ = nullptr;  // that is being built, if one is; `room_` is less what it may take
  ibv_send_wr* last_taken_ = nullptr;
  int64_t left_in_list_ = 0;  // how many more requests may join it
};

// All the send queues of an endpoint with separate CQs.
class AddressedSendQueues {
 public:
  // Each request starts with the endpoint's first operation, and has no buffer yet.
  AddressedSendQueues(const Endpoint& endpoint, const QueueShape& shape);

  static uint64_t requests_per_qp(const QueueShape& shape) {
    return round_up(shape.depth, shape.signal_every);
  }

  size_t size() const { return queues_.size(); }
  AddressedSendQueue& operator[](size_t qp) { return queues_[qp]; }
  const AddressedSendQueue& operator[](size_t qp) const { return queues_[qp]; }

  // A request for the caller to aim. flush() posts it, unless its list gets as long as the postlist sooner.
  ibv_send_wr& take(AddressedSendQueue& queue, PollGuard& guard) {
    if (--queue.left_in_list_ < 0) [[unlikely]]
      begin_list(queue, guard);
    ibv_send_wr& request = *queue.next_;
    queue.last_taken_ = &request;
    queue.next_ = request.next;
    return request;
  }

  void flush() {
    for (AddressedSendQueue* const* queue = unposted_.data(); queue != unposted_end_; ++queue)
      post_list(**queue);
    unposted_end_ = unposted_.data();
  }

  void await_room(const AddressedSendQueue& queue, int64_t count, PollGuard& guard) {
    while (queue.room_ < count) [[unlikely]]
      await_completion(guard);
  }

  // Posts exactly `count` requests in one call, once `aim` has had each. The queue must have room for them.
  template <typename Aim>
  void post(AddressedSendQueue& queue, int64_t count, Aim aim) {
    queue.room_ -= count;
    ibv_send_wr* first = queue.next_;
    ibv_send_wr* last = first;
    for (aim(*last); --count > 0; aim(*last)) last = last->next;
    ibv_send_wr* next = queue.next_ = last->next;
    last->next = nullptr;
    queue.post_checked(post_, first);
    last->next = next;
  }

  // The same, but the last request is signalled, and the next signal interval starts after it.
  template <typename Aim>
  void post_signalled(AddressedSendQueue& queue, int64_t count, Aim aim) {
    const int64_t last = (queue.next_ - queue.requests_.data() + count - 1) % std::ssize(queue.requests_);
    unsigned& flags = queue.requests_[last].send_flags;
    const unsigned usual = std::exchange(flags, flags | IBV_SEND_SIGNALED);
    post(queue, count, aim);
    flags = usual;
    // A completion frees a whole interval, so a short one is charged as whole.
    queue.room_ -= queue.signal_every_ - 1 - last % queue.signal_every_;
    queue.next_ = queue.requests_.data();
  }

  // Retires what has completed, and returns how many completions that took.
  int poll();
  // Polls until no signalled request is outstanding.
  void drain(PollGuard& guard);

 private:
  void begin_list(AddressedSendQueue& queue, PollGuard& guard);
  void await_completion(PollGuard& guard);

  void post_list(AddressedSendQueue& queue) {
    queue.last_taken_->next = nullptr;
    queue.post_checked(post_, queue.list_);
    queue.last_taken_->next = queue.next_;
    queue.room_ += queue.left_in_list_;
    queue.left_in_list_ = 0;
    queue.list_ = nullptr;
  }

  PostSend post_;
  PollCq poll_;
  ibv_cq* cq_;
  int poll_batch_;
  int64_t postlist_;
  std::vector<AddressedSendQueue> queues_;
  std::vector<AddressedSendQueue*> unposted_;
  AddressedSendQueue** unposted_end_;
};

}  // namespace rdmabench
