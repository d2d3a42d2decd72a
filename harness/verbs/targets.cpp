#include "harness/verbs/targets.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"

namespace rdmabench {

Srq::Srq(const ThreadContext& context, uint32_t depth, const Responder* responder,
         const QpAttachment& attachment)
    : quota_(Resource::memory, 8 * kibibyte + uint64_t{256} * depth) {
  srq_.reset(create_srq(responder, {.attr = {.max_wr = depth, .max_sge = 1},
                                    .pd = context.pd_for_queues(),
                                    .xrcd = attachment.domain,
                                    .cq = attachment.recv_cq}));
  if (!srq_) {
    throw Unsupported(fmt::format("no SRQ of {} entries ({}); lower --rx-depth{}", depth, error_text(errno),
                                  responder != nullptr ? ", --targets or --qps" : ""));
  }
  stand_in_.srq = srq_.get();
}

Targets::Targets(const ThreadContext& context, const EndpointSpec& spec, QpAttachment attachment,
                 uint64_t seed)
    : is_connected_(spec.paired.transport->connected) {
  const Transport& transport = *spec.paired.transport;
  const Responder& responder = transport.responder.value();
  if (responder.open_domain != nullptr) {
    domain_.reset(responder.open_domain(context.device()));
    if (!domain_)
      throw Unsupported(fmt::format("no {} domain ({}); see dmesg", transport.title(), error_text(errno)));
    attachment.domain = domain_.get();
  }
  const QpSpec qp{.transport = &transport, .remote_access = spec.paired.remote_access, .is_responder = true};
  if (is_connected_)
    info_.qps =
        groups_.emplace_back(context, qp, attachment, spec.peer_initiators, Connecting::by_hand, seed).info();
  // A target takes the GID and hop limit of its answers from this, and an initiator may be behind a router.
  PortChoice any_initiator = context.port().choice();
  any_initiator.needs_grh = true;
  for (uint32_t target = 0; target < spec.targets; ++target) {
    context.options().keep_going();
    // Even a target of WRITEs needs one.
    if (srqs_.empty() || !spec.options.srq)
      srqs_.emplace_back(context, std::max(spec.paired.recv_depth, 1U), &responder, attachment);
    attachment.srq = srqs_.back().get();
    ibv_qp* own = nullptr;
    if (!is_connected_) {
      QpGroup& group = groups_.emplace_back(context, qp, attachment, 1, Connecting::by_hand, seed);
      // It has no counterpart, and has its number only once it can receive.
      group.connect(any_initiator, {});
      own = group.qp(0);
    }
    info_.numbers.push_back(responder.number(attachment.srq, own));
  }
}

void Targets::connect(const PortChoice& peer_port, const QpInfo& initiators) {
  if (is_connected_) groups_.front().connect(peer_port, initiators);
}

std::vector<ibv_qp*> Targets::recv_qps() {
  std::vector<ibv_qp*> qps;
  qps.reserve(srqs_.size());
  for (Srq& srq : srqs_) qps.push_back(srq.stand_in());
  return qps;
}

uint64_t Targets::qps() const {
  return is_connected_ ? info_.qps.numbers.size() : groups_.size();
}

}  // namespace rdmabench
