#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "harness/verbs/credits.hpp"
#include "harness/verbs/queues.hpp"

namespace rdmabench {

// A receive queue for a loop that only counts its messages. RECV k lands in slot k modulo the number of
// slots.
class PrebuiltRecvQueue : public RecvQueue {
 public:
  struct Options {
    ibv_qp* qp = nullptr;
    PostRecv post = nullptr;
    ibv_sge buffer{};  // of the first slot
    uint64_t slots = 1;
    uint64_t stride = 0;
    std::optional<CreditWriter> credits;
    uint64_t credit_batch = 0;
    std::function<ibv_sge(uint64_t slot)> buffer_of;  // where the slots are not a stride apart in one region
  };

  PrebuiltRecvQueue(const QueueShape& shape, const Options& options);
  // Posts the RECVs. They point back at the queue, so it must not move afterwards.
  void fill();

  // Counts an arrival, and reposts when a whole list is due.
  void consume() {
    if (!is_list_due()) return;
    post_checked(next_);
    next_ += postlist_;
    if (next_ == stop_) [[unlikely]]
      move_stop();
  }

  uint64_t received() const { return reposted() + postlist_ - until_repost_; }
  bool awaits_completion() const { return options_.credits && options_.credits->in_flight(); }

 private:
  uint64_t reposted() const { return before_lap_ + (next_ - requests_.data()); }
  void move_stop();
  void stamp(uint64_t first);

  ibv_recv_wr* next_ = nullptr;
  ibv_recv_wr* stop_ = nullptr;  // the end of the ring, or where credits are due
  Options options_;
  uint64_t depth_;
  uint64_t before_lap_ = 0;
  uint64_t next_grant_;
  QuotaVector<ibv_recv_wr> requests_;
  QuotaVector<ibv_sge> buffers_;
};

}  // namespace rdmabench
