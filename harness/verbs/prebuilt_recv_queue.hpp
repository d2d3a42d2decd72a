#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/quota.hpp"
#include "harness/verbs/calls.hpp"
#include "harness/verbs/credits.hpp"
#include "harness/verbs/faults.hpp"

namespace rdmabench {

// Keeps one QP's receive queue, or an SRQ, full. RECV k lands in slot k modulo the number of slots.
class PrebuiltRecvQueue {
 public:
  struct Layout {
    ibv_qp* qp = nullptr;
    PostReceive post = nullptr;
    ibv_sge buffer{};  // of slot 0
    uint64_t slots = 1;
    std::optional<CreditWriter> credits;
  };

  // Requests point back at the queue, so it stays where it is once fill() has been called.
  PrebuiltRecvQueue(const Workload& workload, const Layout& layout);
  void fill();

  // Counts an arrival, and reposts when a whole list is due.
  void consume() {
    if (--until_repost_ != 0) return;
    until_repost_ = postlist_;
    post_checked(next_);
    next_ += postlist_;
    if (next_ == stop_) [[unlikely]]
      move_stop();
  }

  uint64_t received() const { return reposted() + postlist_ - until_repost_; }
  bool awaits_completion() const { return layout_.credits && layout_.credits->in_flight(); }

 private:
  void post_checked(ibv_recv_wr* list) {
    const auto error = static_cast<uint32_t>(layout_.post(layout_.qp, list, &refused_));
    if ((error | reinterpret_cast<uintptr_t>(refused_)) != 0) [[unlikely]]
      fail_post_receive(static_cast<int>(error));
  }

  uint64_t reposted() const { return before_lap_ + (next_ - requests_.data()); }
  void move_stop();
  void stamp(uint64_t first);

  uint64_t until_repost_;
  uint64_t postlist_;
  ibv_recv_wr* next_ = nullptr;
  ibv_recv_wr* stop_ = nullptr;  // the end of the ring, or where credits are due
  ibv_recv_wr* refused_ = nullptr;
  Layout layout_;

  uint64_t before_lap_ = 0;
  uint64_t next_grant_;
  const Workload& workload_;
  QuotaVector<ibv_recv_wr> requests_;
  QuotaVector<ibv_sge> buffers_;
};

}  // namespace rdmabench
