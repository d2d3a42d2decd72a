#include "harness/verbs/endpoint.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/pattern.hpp"
#include "harness/verbs/mlx5/direct_queues.hpp"

namespace rdmabench {

uint64_t EndpointSpec::paired_qps() const {
  uint64_t count = 0;
  for (const PeerSpec& peer : peers) count += peer.qps;
  return count;
}

uint64_t EndpointSpec::send_queues() const {
  return sender().send_depth == 0 ? 0 : sends_on_shared() ? shared_qps : paired_qps();
}

uint64_t EndpointSpec::recv_queues() const {
  if (receiver().recv_depth == 0) return 0;
  return options.srq ? 1 : targets > 0 ? targets : receives_on_shared() ? shared_qps : paired_qps();
}

Endpoint::Endpoint(const ThreadContext& context, EndpointSpec spec, uint64_t seed)
    : context_(context), spec_(std::move(spec)) {
  if (spec_.outbox) outbox_.emplace(context, *spec_.outbox);
  if (spec_.inbox) inbox_.emplace(context, *spec_.inbox, true);
  if (spec_.control) control_.emplace(context, *spec_.control);
  if (spec_.paired_qps() + spec_.shared_qps + spec_.targets == 0) return;
  weigh([&] {
    create_cqs();
    if (spec_.targets > 0) {
      target_qps_ = targets_.emplace(context, spec_, attachment_of(spec_.paired), ~seed).recv_qps();
    } else if (spec_.options.srq && spec_.recv_queues() > 0) {
      srq_.emplace(context, spec_.receiver().recv_depth);
    }
    create_qps(seed);
  });
  calls_ = calls_for(context.device(), spec_.sender(), spec_.options);
}

Endpoint::~Endpoint() = default;

void Endpoint::create_cqs() {
  const QueueOptions& options = spec_.options;
  if (options.events) channel_ = std::make_unique<CompletionChannel>(context_.device());
  const auto create = [&](uint64_t entries) {
    CqHandle cq =
        context_.create_cq(static_cast<int64_t>(entries), options.cq, channel_ ? channel_->get() : nullptr);
    if (channel_) channel_->watch(cq.get());
    return cq;
  };
  // A send queue that is not used still has one entry.
  const uint64_t sends =
      std::max(spec_.send_completions(), spec_.shared_qps + std::max(spec_.paired_qps(), spec_.peers.size()));
  send_cq_ = create(sends + (spec_.separate_cqs ? 0 : spec_.recv_completions()));
  if (spec_.separate_cqs) recv_cq_ = create(std::max<uint64_t>(spec_.recv_completions(), 1));
  if (!options.cq.timestamps) return;
  gaps_ = std::make_unique<CompletionGaps>(context_.device());
  send_cq_->cq_context = gaps_.get();
}

void Endpoint::weigh(const std::function<void()>& create) {
  if (spec_.weighs_queues) bytes_ -= bytes_for_queues();
  create();
  if (spec_.weighs_queues) bytes_ += bytes_for_queues();
}

QpAttachment Endpoint::attachment_of(const QpSpec& qp) const {
  return {.send_cq = send_cq(),
          .recv_cq = recv_cq(),
          .srq = srq_ && qp.recv_depth > 0 ? srq_->get() : nullptr,
          .post_api = spec_.options.post_api};
}

void Endpoint::create_qps(uint64_t seed) {
  if (spec_.shared_qps > 0) {
    QpGroup& group = shared_group_.emplace(context_, spec_.shared, attachment_of(spec_.shared),
                                           spec_.shared_qps, Connecting::by_hand, seed);
    // These have no counterparts, so they can go to RTS at once.
    group.connect(context_.port().choice(), group.info());
    for (size_t qp = 0; qp < spec_.shared_qps; ++qp) shared_qps_.push_back(group.qp(qp));
  }
  const bool is_paired = spec_.paired_qps() > 0;
  if (!is_paired && !context_.connection().rdma_cm) return;
  // Where there are only shared QPs, rdma_cm finds the route to each peer with a QP that then lies idle.
  const QpSpec qp = is_paired ? spec_.paired : QpSpec{.transport = spec_.shared.transport};
  for (const PeerSpec& peer : spec_.peers) {
    groups_.emplace_back(context_, qp, attachment_of(qp), is_paired ? peer.qps : 1,
                         way_to_connect(context_, spec_.calls || peer.calls),
                         mix_bits(seed + groups_.size()));
  }
}

std::vector<EndpointInfo> Endpoint::infos() const {
  std::vector<EndpointInfo> infos(spec_.peers.size(), {.qps = {.service = spec_.tcp_port},
                                                       .inbox = remote_name(inbox()),
                                                       .outbox = remote_name(outbox()),
                                                       .control = remote_name(control())});
  for (size_t peer = 0; peer < infos.size(); ++peer) {
    if (!groups_.empty()) infos[peer].qps = groups_[peer].info();
    if (targets_) infos[peer].targets = targets_->info();
    if (shared_group_) infos[peer].shared_qps = shared_group_->info().numbers;
  }
  return infos;
}

// Every thread takes its peers in rising order, so no circle of threads can wait on each other in rdma_cm.
void Endpoint::connect(std::vector<RemoteEndpoint> peers) {
  if (peers.size() != spec_.peers.size())
    throw Failure("the peers have another number of threads; run the same version at both ends");
  peers_ = std::move(peers);
  weigh([&] {
    for (size_t peer = 0; peer < peers_.size(); ++peer) connect_to(peer);
  });
  if (spec_.options.post_api != PostApi::direct) return;
  std::vector<ibv_qp*> qps = shared_qps_;
  qps.insert(qps.end(), paired_qps_.begin(), paired_qps_.end());
  direct_ = std::make_unique<mlx5::DirectQueues>(qps, addresses_, spec_.options.blueflame);
}

void Endpoint::connect_to(size_t peer) {
  const PortChoice& peer_port = *peers_[peer].port;
  const EndpointInfo& info = peers_[peer].info;
  ibv_ah_attr address = address_of_peer(context_.port().choice(), peer_port, context_.connection());
  if (targets_) targets_->connect(peer_port, info.qps);
  if (!groups_.empty()) {
    groups_[peer].connect(peer_port, info.targets.numbers.empty() ? info.qps : info.targets.qps);
    address = groups_[peer].peer_address();
  }
  for (uint32_t qp = 0; qp < spec_.peers[peer].qps; ++qp) paired_qps_.push_back(groups_[peer].qp(qp));
  for (uint32_t handle = 0; handle < spec_.peers[peer].address_handles; ++handle)
    addresses_.push_back(context_.create_address(address, peer_port));
}

const std::vector<uint32_t>& Endpoint::destinations(size_t peer) const {
  const std::vector<uint32_t>& targets = peers_.at(peer).info.targets.numbers;
  return targets.empty() && !groups_.empty() ? groups_[peer].peer_qps() : targets;
}

Footprint Endpoint::footprint() const {
  return {spec_.paired_qps() + spec_.shared_qps + (targets_ ? targets_->qps() : 0), bytes_};
}

std::optional<int64_t> Endpoint::negotiated_mtu() const {
  return groups_.empty() ? std::nullopt : groups_.front().negotiated_mtu();
}

}  // namespace rdmabench
