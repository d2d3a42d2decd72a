#include "harness/verbs/endpoint.hpp"

#include <fmt/format.h>

#include "common/descriptor.hpp"
#include "common/error.hpp"
#include "harness/verbs/arrival_samples.hpp"

namespace rdmabench {

Endpoint::Endpoint(const ThreadContext& domain, Role role, uint64_t token)
    : domain_(domain),
      workload_(domain.workload()),
      role_(role),
      rights_(rights_in_pair(workload_, role, domain.port().is_iwarp())) {
  register_boxes();
  create_cq();
  if (workload_.srq && workload_.receives(role)) create_srq();
  qps_.emplace(domain, qp_shape(), way_to_connect(workload_, role == Role::source), token);
}

EndpointInfo Endpoint::offer() const {
  return {.qps = qps_->offer(),
          .inbox = remote_name(inbox()),
          .outbox = remote_name(outbox()),
          .control = remote_name(control())};
}

void Endpoint::connect(const RemoteEndpoint& peer) {
  qps_->connect(*peer.port, peer.offer.qps);
  if (workload_.transport == Transport::ud && workload_.posts(role_))
    address_ = domain_.create_address(qps_->peer_address(), *peer.port);
}

void Endpoint::register_boxes() {
  RegionShape shape{.slots = workload_.slots * workload_.qps,
                    .stride = workload_.stride,
                    .align = workload_.align,
                    .offset = workload_.offset,
                    .headroom = workload_.transport == Transport::ud ? ud_header_bytes : 0,
                    .huge_pages = workload_.huge_pages,
                    .registrations = workload_.regions};
  if (workload_.has_outbox(role_)) outbox_.emplace(domain_, shape, rights_.outbox);
  if (workload_.samples_arrivals) shape.tailroom = ArrivalSamples(workload_).bytes() * workload_.qps;
  if (workload_.has_inbox(role_)) inbox_.emplace(domain_, shape, rights_.inbox);
  if (rights_.control)
    control_.emplace(domain_, RegionShape{.slots = workload_.qps, .stride = control_stride},
                     *rights_.control);
}

QpShape Endpoint::qp_shape() const {
  const bool posts = workload_.posts(role_);
  return {.transport = workload_.transport,
          .count = workload_.qps,
          .send_depth = posts ? workload_.depth : 1,  // a receiver's holds its credit
          .receive_depth = workload_.receives(role_) ? workload_.rx_depth : 0,
          .sges = posts ? workload_.sges() : 1,
          .inline_bytes = posts && workload_.inlined ? static_cast<uint32_t>(workload_.size) : 0,
          .access = rights_.qps,
          .wr_api = posts && workload_.wr_api ? std::optional(workload_.op) : std::nullopt,
          .send_cq = cq(),
          .receive_cq = cq(),
          .srq = srq_.get()};
}

void Endpoint::create_cq() {
  if (workload_.events && workload_.is_busy(role_)) {
    channel_.reset(ibv_create_comp_channel(domain_.context()));
    if (!channel_)
      throw Unsupported(fmt::format("no completion channel ({}); leave out --events", error_text(errno)));
    set_nonblocking(channel_->fd);
  }
  // After an error every outstanding request completes, signalled or not.
  const QpShape shape = qp_shape();
  const int64_t receive_queues = workload_.srq ? 1 : shape.count;
  cq_ = domain_.create_cq(int64_t{shape.send_depth} * shape.count + shape.receive_depth * receive_queues,
                          channel());
}

void Endpoint::create_srq() {
  ibv_srq_init_attr wanted{.attr = {.max_wr = workload_.rx_depth, .max_sge = 1}};
  srq_.reset(ibv_create_srq(domain_.for_queues(), &wanted));
  if (!srq_)
    throw Unsupported(
        fmt::format("no SRQ of {} entries ({}); lower --rx-depth", workload_.rx_depth, error_text(errno)));
}

}  // namespace rdmabench
