#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "harness/verbs/endpoint_info.hpp"
#include "harness/verbs/rights.hpp"

namespace rdmabench {

// One thread's verbs objects where there is a server. A server's thread has each thread of clients for a
// partner, and the reverse.
class ServiceEndpoint {
 public:
  // `thread` is the server's, or the place of the clients in the service's crews. The token is the same for
  // all.
  ServiceEndpoint(const ThreadContext& domain, bool is_server, uint32_t thread, uint64_t token);

  // One for each partner.
  std::vector<EndpointInfo> offers() const;
  void connect(std::vector<RemoteEndpoint> partners);

  const Outfit& outfit() const { return outfit_; }
  ibv_cq* send_cq() const { return send_cq_.get(); }
  ibv_cq* receive_cq() const { return receive_cq_.get(); }
  const Region* outbox() const { return outbox_ ? &*outbox_ : nullptr; }
  const Region* inbox() const { return inbox_ ? &*inbox_ : nullptr; }

  // The QPs that carry such messages. Connected ones come by partner, then client.
  const std::vector<ibv_qp*>& qps_of(Delivery carrier) const;

  const EndpointInfo& peer(size_t partner) const { return partners_.at(partner).offer; }
  // A server has an address handle for each client, and a thread of clients one for each thread of the
  // server.
  ibv_ah* address(size_t index) const { return addresses_.at(index).get(); }
  std::optional<int64_t> negotiated_mtu() const;

 private:
  uint32_t clients_shared_with(size_t partner) const;
  void register_boxes();
  QpShape qp_shape(Transport transport, uint32_t count) const;

  const ThreadContext& domain_;
  const Workload& workload_;
  uint32_t thread_;
  Outfit outfit_;
  Rights rights_;
  std::vector<RemoteEndpoint> partners_;
  std::vector<ibv_qp*> datagram_qps_;
  std::vector<ibv_qp*> connected_qps_;

  std::optional<Region> outbox_;
  std::optional<Region> inbox_;
  CqHandle send_cq_;
  CqHandle receive_cq_;
  std::vector<AddressHandle> addresses_;
  std::optional<QpGroup> datagrams_;
  // By partner. Where only UD is used, rdma_cm finds each route with a QP that then lies idle.
  std::deque<QpGroup> connections_;
};

}  // namespace rdmabench
