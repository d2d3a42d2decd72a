#pragma once

#include <mutex>

#include "simnic/context.hpp"
#include "simnic/null_path.hpp"

namespace simnic {

// The owner's side of a QP's receive queue, or of an SRQ.
class alignas(64) PrebuiltRecvQueue {
 public:
  // nullptr if the shared tables are full.
  static std::unique_ptr<PrebuiltRecvQueue> create(const ibv_pd& pd, uint32_t depth, uint32_t sges);
  PrebuiltRecvQueue(const ibv_pd& pd, uint32_t slots, uint32_t sges, size_t offset);
  PrebuiltRecvQueue(const PrebuiltRecvQueue&) = delete;
  PrebuiltRecvQueue& operator=(const PrebuiltRecvQueue&) = delete;
  ~PrebuiltRecvQueue();

  int post(ibv_recv_wr* wr, ibv_recv_wr** bad_wr);
  void retire_one() { ++retired_; }
  [[nodiscard]] bool has_unpolled_completions() const { return ring_.taken != retired_; }
  void discard_posted();

  UncheckedRing<uint64_t> null_wr_ids;
  const uint32_t depth;
  const uint32_t sge_limit;
  const size_t ring_offset;
  QueueCounters counters{nic().counters};

 private:
  int post_one(const ibv_recv_wr& wr);

  ReceiveRing& ring_;
  std::mutex mutex_;
  std::atomic<uint32_t> retired_ = 0;
};

struct SharedReceiveQueue : ibv_srq {
  std::unique_ptr<PrebuiltRecvQueue> queue;
  UseCount users = 0;
  ibv_qp* xrc_qp = nullptr;  // see QpRole. Its number is the SRQ's
  Domain* xrc_domain = nullptr;

  static SharedReceiveQueue& of(ibv_srq* srq) { return *static_cast<SharedReceiveQueue*>(srq); }
};

// Hands the request that failed back to the caller (rule 5), and returns `error`.
template <class WorkRequest>
int fail_post(WorkRequest* wr, WorkRequest** bad_wr, int error) {
  if (bad_wr) *bad_wr = wr;
  return error;
}

inline int missing_bad_wr(uint8_t port) {
  return broken_rule(5, port, "bad_wr is NULL, which crashes when a post fails; pass a real pointer");
}

}  // namespace simnic
