#pragma once

#include <deque>
#include <vector>

#include "harness/verbs/mlx5/direct_qp.hpp"

namespace rdmabench::mlx5 {

// A CQ whose entries this program reads itself. Its cq_context points here, so it must not move.
class DirectCq {
 public:
  // Nothing may have been posted on the QPs yet. Throws Unsupported.
  DirectCq(ibv_cq* cq, std::deque<DirectQp>& qps);
  DirectCq(const DirectCq&) = delete;
  DirectCq& operator=(const DirectCq&) = delete;

  // A PollCq. One call gives only completions of one kind, and of those only the fields that the loops read.
  static int poll(ibv_cq* cq, int most, ibv_wc* completions);
  // A PollRuns.
  static int poll_runs(PollCq poll, ibv_cq* cq, int most, ibv_wc* scratch, SendRun* runs);

 private:
  using Cqes = std::span<const mlx5_cqe64>;

  // Null unless the NIC has written it.
  const mlx5_cqe64* next() const;
  Cqes alike_from(const mlx5_cqe64* first, int most) const;
  void release(Cqes cqes);

  template <bool one_at_a_time>
  int take(int most, ibv_wc* completions, const mlx5_cqe64* first);
  int take_runs(int most, SendRun* runs, const mlx5_cqe64* first);
  // These return false for a CQE that makes no sense.
  bool take_sends(Cqes cqes, ibv_wc* completion) const;
  bool take_receives(Cqes cqes, ibv_wc* completion) const;
  bool take_errors(Cqes cqes, ibv_wc* completion) const;
  DirectQp* qp_of(const mlx5_cqe64& cqe) const;

  const mlx5_cqe64* entries_;
  uint32_t size_;
  uint32_t taken_ = 0;
  volatile __be32* record_;     // the NIC reads from this how many entries are free again
  std::vector<DirectQp*> qps_;  // a hash table by QP number, at most half full
  uint32_t qp_mask_;
};

}  // namespace rdmabench::mlx5
