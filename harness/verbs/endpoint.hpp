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
#include "harness/verbs/footprint.hpp"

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
    return targets_ ? target_qps_ : spec_.receives_on_shared() ? shared_qps_ : paired_qps_;
  }

  const RemoteEndpoint& peer(size_t index) const { return peers_.at(index); }
  // What this end's requests can name at that peer: its QPs, or its targets where it has those.
  const std::vector<uint32_t>& destinations(size_t peer) const;
  // The address handles are in the order of their peers.
  ibv_ah* address(size_t index) const { return addresses_.at(index).get(); }
  std::optional<int64_t> negotiated_mtu() const;
  // Of the QPs, SRQs, CQs and address handles. It has bytes only if the spec asked for them.
  Footprint footprint() const;

  // Each of these is null if the spec asked for none.
  const Region* outbox() const { return outbox_ ? &*outbox_ : nullptr; }
  const Region* inbox() const { return inbox_ ? &*inbox_ : nullptr; }
  const Region* control() const { return control_ ? &*control_ : nullptr; }
  CompletionChannel* channel() const { return channel_.get(); }
  CompletionGaps* gaps() const { return gaps_.get(); }

 private:
  void create_cqs();
  void create_qps(uint64_t seed);
  QpAttachment attachment_of(const QpSpec& qp) const;
  void connect_to(size_t peer);
  void weigh(const std::function<void()>& create);

  const ThreadContext& context_;
  EndpointSpec spec_;
  Calls calls_;
  std::vector<RemoteEndpoint> peers_;
  std::vector<ibv_qp*> shared_qps_;
  std::vector<ibv_qp*> paired_qps_;
  std::vector<ibv_qp*> target_qps_;
  int64_t bytes_ = 0;
  std::unique_ptr<CompletionGaps> gaps_;
  std::unique_ptr<mlx5::DirectQueues> direct_;

  std::optional<Region> outbox_;
  std::optional<Region> inbox_;
  std::optional<Region> control_;
  std::unique_ptr<CompletionChannel> channel_;
  CqHandle send_cq_;
  CqHandle recv_cq_;
  std::optional<Srq> srq_;
  std::optional<Targets> targets_;
  std::vector<AddressHandle> addresses_;
  std::optional<QpGroup> shared_group_;
  std::deque<QpGroup> groups_;  // by peer
};

}  // namespace rdmabench
