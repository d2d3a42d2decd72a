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
  return receiver().recv_depth == 0 ? 0 : options.srq ? 1 : receives_on_shared() ? shared_qps : paired_qps();
}

Endpoint::Endpoint(const ThreadContext& context, EndpointSpec spec, uint64_t seed)
    : context_(context), spec_(std::move(spec)) {
  if (spec_.outbox) outbox_.emplace(context, *spec_.outbox);
  if (spec_.inbox) inbox_.emplace(context, *spec_.inbox, true);
  if (spec_.control) control_.emplace(context, *spec_.control);
  if (spec_.paired_qps() + spec_.shared_qps == 0) return;
  create_cqs();
  if (spec_.options.srq && spec_.recv_queues() > 0) create_srq();
  create_qps(seed);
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

void Endpoint::create_srq() {
  const uint32_t depth = spec_.receiver().recv_depth;
  srq_quota_.emplace(Resource::memory, uint64_t{256} * depth);
  ibv_srq_init_attr wanted{.attr = {.max_wr = depth, .max_sge = 1}};
  srq_.reset(ibv_create_srq(context_.pd_for_queues(), &wanted));
  if (!srq_)
    throw Unsupported(fmt::format("no SRQ of {} entries ({}); lower --rx-depth", depth, error_text(errno)));
}

QpAttachment Endpoint::attachment_of(const QpSpec& qp) const {
  return {send_cq(), recv_cq(), qp.recv_depth > 0 ? srq_.get() : nullptr, spec_.options.post_api};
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
    if (shared_group_) infos[peer].shared_qps = shared_group_->info().numbers;
  }
  return infos;
}

// Every thread takes its peers in rising order, so no circle of threads can wait on each other in rdma_cm.
void Endpoint::connect(std::vector<RemoteEndpoint> peers) {
  if (peers.size() != spec_.peers.size())
    throw Failure("the peers have another number of threads; run the same version at both ends");
  peers_ = std::move(peers);
  for (size_t peer = 0; peer < peers_.size(); ++peer) {
    const PortChoice& peer_port = *peers_[peer].port;
    ibv_ah_attr address = address_of_peer(context_.port().choice(), peer_port, context_.connection());
    if (!groups_.empty()) {
      groups_[peer].connect(peer_port, peers_[peer].info.qps);
      address = groups_[peer].peer_address();
    }
    for (uint32_t qp = 0; qp < spec_.peers[peer].qps; ++qp) paired_qps_.push_back(groups_[peer].qp(qp));
    for (uint32_t handle = 0; handle < spec_.peers[peer].address_handles; ++handle)
      addresses_.push_back(context_.create_address(address, peer_port));
  }
  if (spec_.options.post_api != PostApi::direct) return;
  std::vector<ibv_qp*> qps = shared_qps_;
  qps.insert(qps.end(), paired_qps_.begin(), paired_qps_.end());
  direct_ = std::make_unique<mlx5::DirectQueues>(qps, addresses_, spec_.options.blueflame);
}

std::optional<int64_t> Endpoint::negotiated_mtu() const {
  return groups_.empty() ? std::nullopt : groups_.front().negotiated_mtu();
}

}  // namespace rdmabench
