#pragma once

// A queue is driven by one of two policies, which a loop picks at compile time. A prebuilt queue knows every
// request beforehand. An addressed one lets the loop aim each request, or find the buffer of each RECV. One
// general loop for both would cost more for each request than either does.

#include <cstdint>

#include "common/quota.hpp"
#include "harness/verbs/calls.hpp"
#include "harness/verbs/queue_sizes.hpp"

namespace rdmabench {

// One QP's send queue: a ring of work requests, and the count of the queue's free entries. The requests point
// back at it, so it must not move once they are built.
class SendQueue {
 public:
  ibv_qp* qp() const { return qp_; }

  // Frees the entries that one completion stands for.
  void retire() { room_ += signal_every_; }
  bool awaits_completion() const { return depth_ - room_ >= signal_every_; }
  int64_t outstanding() const { return depth_ - room_; }

 protected:
  SendQueue(ibv_qp* qp, const QueueShape& shape)
      : room_(shape.depth), qp_(qp), signal_every_(shape.signal_every), depth_(shape.depth) {}

  // Fills the ring with copies of the request, each with `sges` copies of the buffer.
  void build_ring(uint64_t length, ibv_send_wr request, const ibv_sge& buffer, uint64_t sges) {
    request.wr_id = make_id(this, Tag::send);
    requests_.assign(length, request);
    buffers_.assign(length * sges, buffer);
    for (uint64_t index = 0; index < length; ++index) requests_[index].sg_list = &buffers_[index * sges];
    next_ = requests_.data();
  }

  // This is the call of ibv_post_send. Unlike post_or_fail(), it has no `refused` to clear each time.
  void post_checked(PostSend post, ibv_send_wr* list) {
    const auto error = static_cast<uint32_t>(post(qp_, list, &refused_));
    if ((error | reinterpret_cast<uintptr_t>(refused_)) != 0) [[unlikely]]
      fail_post_send(static_cast<int>(error), qp_, refused_ != nullptr ? *refused_ : requests_.front());
  }

  ibv_send_wr* next_ = nullptr;
  int64_t room_;
  ibv_qp* qp_;
  ibv_send_wr* refused_ = nullptr;
  int64_t signal_every_;
  int64_t depth_;
  QuotaVector<ibv_send_wr> requests_;
  QuotaVector<ibv_sge> buffers_;
};

// One QP's receive queue, or the SRQ that the QP is attached to. RECVs go back into it a list at a time.
class RecvQueue {
 protected:
  RecvQueue(ibv_qp* qp, PostRecv post, const QueueShape& shape)
      : until_repost_(shape.rx_postlist), postlist_(shape.rx_postlist), qp_(qp), post_(post) {}

  // Counts an arrival, and says whether a whole list of RECVs is now due.
  bool is_list_due() {
    if (--until_repost_ != 0) return false;
    until_repost_ = postlist_;
    return true;
  }

  // This is the call of ibv_post_recv.
  void post_checked(ibv_recv_wr* list) {
    const auto error = static_cast<uint32_t>(post_(qp_, list, &refused_));
    if ((error | reinterpret_cast<uintptr_t>(refused_)) != 0) [[unlikely]]
      fail_post_receive(static_cast<int>(error));
  }

  uint64_t until_repost_;
  uint64_t postlist_;

 private:
  ibv_qp* qp_;
  PostRecv post_;
  ibv_recv_wr* refused_ = nullptr;
};

}  // namespace rdmabench
