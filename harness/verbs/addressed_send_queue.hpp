#pragma once

#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "harness/verbs/calls.hpp"
#include "harness/verbs/poll_guard.hpp"
#include "harness/verbs/service_endpoint.hpp"

namespace rdmabench {

// Where a request goes: the first bytes of its `wr`, which for a WRITE and for a datagram are as many.
class Route {
 public:
  Route() = default;
  Route(ibv_ah* address, uint32_t qp) { keep(decltype(ibv_send_wr::wr.ud){address, qp, ud_qkey}); }
  Route(uint64_t address, const RegionName& region) {
    keep(decltype(ibv_send_wr::wr.rdma){address, region.key()});
  }

  void aim(ibv_send_wr& request) const { std::memcpy(&request.wr, bytes_.data(), sizeof bytes_); }

 private:
  template <typename Fields>
  void keep(const Fields& fields) {
    static_assert(sizeof fields <= sizeof bytes_);
    std::memcpy(bytes_.data(), &fields, sizeof fields);
  }

  std::array<uint64_t, 2> bytes_{};
};

// A send queue whose requests are built beforehand in a circle, and aimed as they are needed. A request, and
// its buffer, are used again only once it has been retired.
struct AddressedSendQueue {
  ibv_send_wr* next = nullptr;
  ibv_send_wr* last_taken = nullptr;
  int64_t left_in_list = 0;  // how many more may join the list that is being built

  ibv_qp* qp = nullptr;
  ibv_send_wr* list = nullptr;  // null unless one is being built
  int64_t room = 0;             // less what that list may take
  std::vector<ibv_send_wr> requests;
  std::vector<ibv_sge> buffers;
};

// A thread's send queues, which share a CQ of their own.
class AddressedSendQueues {
 public:
  // Without `buffer_each`, the requests of a QP share one buffer. Buffers end where their slots do.
  AddressedSendQueues(const Workload& workload, const ServiceEndpoint& endpoint, ibv_wr_opcode opcode,
                      bool buffer_each);

  size_t size() const { return outlets_.size(); }
  AddressedSendQueue& operator[](size_t qp) { return outlets_[qp]; }

  // A request for the caller to aim. It is posted by flush(), or sooner if its list gets as long as the
  // postlist.
  ibv_send_wr& take(AddressedSendQueue& outlet, PollGuard& guard) {
    if (--outlet.left_in_list < 0) [[unlikely]]
      begin_list(outlet, guard);
    ibv_send_wr& request = *outlet.next;
    outlet.last_taken = &request;
    outlet.next = request.next;
    return request;
  }

  void flush() {
    for (AddressedSendQueue* const* outlet = unposted_.data(); outlet != unposted_end_; ++outlet)
      post_list(**outlet);
    unposted_end_ = unposted_.data();
  }

  // Posts exactly `count` requests in one call, once `aim` has had each.
  template <typename Aim>
  void post(AddressedSendQueue& outlet, int64_t count, PollGuard& guard, Aim aim) {
    while (outlet.room < count) [[unlikely]]
      await_completion(guard);
    outlet.room -= count;
    ibv_send_wr* first = outlet.next;
    ibv_send_wr* last = first;
    for (aim(*last); --count > 0; aim(*last)) last = last->next;
    ibv_send_wr* next = outlet.next = last->next;
    last->next = nullptr;
    post_or_fail(post_, outlet.qp, first);
    last->next = next;
  }

  // The same for an outlet's last requests before drain(), of which the last is signalled.
  template <typename Aim>
  void post_last(AddressedSendQueue& outlet, int64_t count, PollGuard& guard, Aim aim) {
    const int64_t last = (outlet.next - outlet.requests.data() + count - 1) % std::ssize(outlet.requests);
    unsigned& flags = outlet.requests[last].send_flags;
    const unsigned usual = std::exchange(flags, flags | IBV_SEND_SIGNALED);
    post(outlet, count, guard, aim);
    flags = usual;
    // A completion frees a whole interval, so a short last one is charged as whole.
    outlet.room -= signal_every_ - 1 - last % signal_every_;
    outlet.next = outlet.requests.data();
  }

  // Retires what has completed, and says whether anything had.
  bool poll();
  // Until no signalled request is outstanding.
  void drain(PollGuard& guard);

 private:
  void begin_list(AddressedSendQueue& outlet, PollGuard& guard);
  void await_completion(PollGuard& guard);

  void post_list(AddressedSendQueue& outlet) {
    outlet.last_taken->next = nullptr;
    post_or_fail(post_, outlet.qp, outlet.list);
    outlet.last_taken->next = outlet.next;
    outlet.room += outlet.left_in_list;
    outlet.left_in_list = 0;
    outlet.list = nullptr;
  }

  PostSend post_;
  Poll poll_;
  ibv_cq* cq_;
  int64_t depth_;
  int64_t postlist_;
  int64_t signal_every_;
  std::vector<AddressedSendQueue> outlets_;
  std::vector<AddressedSendQueue*> unposted_;
  AddressedSendQueue** unposted_end_;
};

}  // namespace rdmabench
