#pragma once

#include <future>
#include <optional>

#include "harness/verbs/qp_group.hpp"

namespace rdmabench {

// Two QPs of one port that are connected to each other, by hand or through rdma_cm as the context says.
class LoopbackQps {
 public:
  // With rdma_cm the far end starts to listen, on a thread of its own. No QP is made yet.
  LoopbackQps(const ThreadContext& context, const QpSpec& spec, const QpAttachment& attachment,
              uint64_t seed);

  void connect();
  ibv_qp* near() const { return near_->qp(0); }
  ibv_qp* far() const { return far_->qp(0); }

 private:
  void create(std::optional<QpGroup>& end, Connecting way);

  const ThreadContext& context_;
  QpSpec spec_;
  QpAttachment attachment_;
  uint64_t seed_;
  std::optional<QpGroup> far_;
  std::optional<QpGroup> near_;
  std::future<void> accepted_;  // last, so that its thread ends before the QPs do
};

}  // namespace rdmabench
