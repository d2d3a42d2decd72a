#pragma once

#include <optional>

#include "harness/verbs/endpoint_info.hpp"
#include "harness/verbs/rights.hpp"

namespace rdmabench {

// One thread's verbs objects at one end of a flow between pairs of threads.
class Endpoint {
 public:
  // The token is the same at both ends, and new for each pair of them.
  Endpoint(const ThreadContext& domain, Role role, uint64_t token);

  EndpointInfo offer() const;
  void connect(const RemoteEndpoint& peer);

  ibv_comp_channel* channel() const { return channel_.get(); }
  ibv_cq* cq() const { return cq_.get(); }
  const QpGroup& qps() const { return *qps_; }
  ibv_ah* address() const { return address_.get(); }

  // QP q has the slots from q x slots on. Null where this end has none.
  const Region* outbox() const { return outbox_ ? &*outbox_ : nullptr; }
  const Region* inbox() const { return inbox_ ? &*inbox_ : nullptr; }
  // A cache line for each QP, for credits and for the READ that ends an iWARP window.
  const Region* control() const { return control_ ? &*control_ : nullptr; }

 private:
  void register_boxes();
  void create_cq();
  void create_srq();
  QpShape qp_shape() const;

  const ThreadContext& domain_;
  const Workload& workload_;
  Role role_;
  Rights rights_;
  std::optional<Region> outbox_;
  std::optional<Region> inbox_;
  std::optional<Region> control_;
  ChannelHandle channel_;
  CqHandle cq_;
  SrqHandle srq_;
  AddressHandle address_;
  std::optional<QpGroup> qps_;
};

}  // namespace rdmabench
