#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "harness/verbs/calls.hpp"
#include "harness/verbs/completion_channel.hpp"
#include "harness/verbs/endpoint_info.hpp"
#include "harness/verbs/endpoint_spec.hpp"
#include "harness/verbs/extended_poll.hpp"

namespace rdmabench {

namespace mlx5 {
class DirectQueues;
}

// One thread's QPs, CQs and memory regions. It throws Unsupported for what the device lacks, and otherwise
// Failure.
class Endpoint {
 public:
  // The seed picks the PSNs.
  Endpoint(const ThreadContext& context, EndpointSpec spec, uint64_t seed);
  ~Endpoint();

  // One for each peer.
  std::vector<EndpointInfo> infos() const;
  void connect(std::vector<RemoteEndpoint> peers);

  const EndpointSpec& spec() const { return spec_; }
  const Calls& calls() const { return calls_; }
  ibv_cq* send_cq() const { return send_cq_.get(); }
  ibv_cq* recv_cq() const { return recv_cq_ ? recv_cq_.get() : send_cq_.get(); }

  // The paired QPs are in the order of their peers.
  const std::vector<ibv_qp*>& send_qps() const { return spec_.sends_on_shared() ? shared_qps_ : paired_qps_; }
  const std::vector<ibv_qp*>& recv_qps() const {
    return spec_.receives_on_shared() ? shared_qps_ : paired_qps_;
  }

  const RemoteEndpoint& peer(size_t index) const { return peers_.at(index); }
  uint32_t peer_qp(size_t peer, size_t qp) const { return groups_.at(peer).peer_qp(qp); }
  // The address handles are in the order of their peers.
  ibv_ah* address(size_t index) const { return addresses_.at(index).get(); }
  std::optional<int64_t> negotiated_mtu() const;

  // Each of these is null if the spec asked for none.
  const Region* outbox() const { return outbox_ ? &*outbox_ : nullptr; }
  const Region* inbox() const { return inbox_ ? &*inbox_ : nullptr; }
  const Region* control() const { return control_ ? &*control_ : nullptr; }
  CompletionChannel* channel() const { return channel_.get(); }
  CompletionGaps* gaps() const { return gaps_.get(); }

 private:
  void create_cqs();
  void create_srq();
  void create_qps(uint64_t seed);
  QpAttachment attachment_of(const QpSpec& qp) const;

  const ThreadContext& context_;
  EndpointSpec spec_;
  Calls calls_;
  std::vector<RemoteEndpoint> peers_;
  std::vector<ibv_qp*> shared_qps_;
  std::vector<ibv_qp*> paired_qps_;
  std::unique_ptr<CompletionGaps> gaps_;
  std::unique_ptr<mlx5::DirectQueues> direct_;

  std::optional<Region> outbox_;
  std::optional<Region> inbox_;
  std::optional<Region> control_;
  std::unique_ptr<CompletionChannel> channel_;
  CqHandle send_cq_;
  CqHandle recv_cq_;
  std::optional<Quota> srq_quota_;
  SrqHandle srq_;
  std::vector<AddressHandle> addresses_;
  std::optional<QpGroup> shared_group_;
  std::deque<QpGroup> groups_;  // by peer
};

}  // namespace rdmabench
