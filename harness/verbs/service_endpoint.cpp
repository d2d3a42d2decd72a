#include "harness/verbs/service_endpoint.hpp"

#include "common/error.hpp"
#include "common/pattern.hpp"

namespace rdmabench {

ServiceEndpoint::ServiceEndpoint(const ThreadContext& domain, bool is_server, uint32_t thread, uint64_t token)
    : domain_(domain),
      workload_(domain.workload()),
      thread_(thread),
      outfit_(workload_, is_server, is_server ? 0 : workload_.service.client_groups.at(thread).clients),
      rights_(rights_in_service(workload_, outfit_, domain.port().is_iwarp())),
      partners_(is_server ? workload_.service.client_groups.size() : workload_.threads) {
  register_boxes();
  // A queue that is not used still has one entry.
  const int64_t qps = outfit_.datagram_qps + outfit_.connected_qps + partners_.size();
  send_cq_ = domain.create_cq(std::max<int64_t>(static_cast<int64_t>(outfit_.send_completions()), qps));
  receive_cq_ = domain.create_cq(std::max<int64_t>(static_cast<int64_t>(outfit_.receive_completions()), 1));
  if (outfit_.datagram_qps > 0) {
    datagrams_.emplace(domain, qp_shape(Transport::ud, outfit_.datagram_qps), Connecting::by_hand, token);
    datagrams_->start_datagrams();
    for (size_t qp = 0; qp < outfit_.datagram_qps; ++qp) datagram_qps_.push_back(datagrams_->qp(qp));
  }
  if (outfit_.connected_qps == 0 && !workload_.rdma_cm) return;
  for (size_t partner = 0; partner < partners_.size(); ++partner) {
    const uint64_t pair = is_server ? uint64_t{thread} << 32 | partner : partner << 32 | thread;
    const QpShape shape =
        outfit_.connected_qps > 0
            ? qp_shape(workload_.transport, clients_shared_with(partner))
            : QpShape{.transport = Transport::ud, .send_cq = send_cq(), .receive_cq = receive_cq()};
    // On iWARP the end that calls must be the first to send.
    connections_.emplace_back(domain, shape, way_to_connect(workload_, !is_server), mix_bits(token + pair));
  }
}

uint32_t ServiceEndpoint::clients_shared_with(size_t partner) const {
  return workload_.service.client_groups.at(outfit_.is_server ? partner : thread_).clients;
}

void ServiceEndpoint::register_boxes() {
  const auto make = [&](std::optional<Region>& region, const BufferLayout& shelf, unsigned access) {
    if (shelf.slots == 0) return;
    region.emplace(
        domain_,
        RegionShape{.slots = shelf.slots, .stride = shelf.stride, .huge_pages = workload_.huge_pages},
        access);
  };
  make(outbox_, outfit_.outbox, rights_.outbox);
  make(inbox_, outfit_.inbox, rights_.inbox);
}

QpShape ServiceEndpoint::qp_shape(Transport transport, uint32_t count) const {
  const bool datagram = transport == Transport::ud;
  const bool sends = datagram == (outfit_.sends == Delivery::datagram);
  const bool receives = datagram == (outfit_.receives == Delivery::datagram);
  return {.transport = transport,
          .count = count,
          .send_depth = sends ? outfit_.send_depth : 0,
          .receive_depth = receives ? outfit_.receive_depth : 0,
          .inline_bytes = sends && outfit_.inlined ? static_cast<uint32_t>(outfit_.send_bytes) : 0,
          .access = rights_.qps,
          .send_cq = send_cq(),
          .receive_cq = receive_cq()};
}

std::vector<EndpointInfo> ServiceEndpoint::offers() const {
  std::vector<EndpointInfo> offers(partners_.size(),
                                   {.inbox = remote_name(inbox()), .outbox = remote_name(outbox())});
  for (size_t partner = 0; partner < offers.size(); ++partner) {
    if (!connections_.empty()) offers[partner].qps = connections_[partner].offer();
    if (datagrams_) offers[partner].datagram_qps = datagrams_->offer().numbers;
  }
  return offers;
}

// Every thread takes its partners in rising order, so no circle of threads can wait on each other in rdma_cm.
void ServiceEndpoint::connect(std::vector<RemoteEndpoint> partners) {
  if (partners.size() != partners_.size())
    throw Failure("the peers have another number of threads; run the same version at both ends");
  partners_ = std::move(partners);
  for (size_t partner = 0; partner < partners_.size(); ++partner) {
    const PortChoice& peer_port = *partners_[partner].port;
    ibv_ah_attr address = address_of_peer(domain_.port().choice(), peer_port, workload_);
    if (!connections_.empty()) {
      connections_[partner].connect(peer_port, peer(partner).qps);
      address = connections_[partner].peer_address();
    }
    const uint32_t clients = clients_shared_with(partner);
    for (uint32_t client = 0; outfit_.connected_qps > 0 && client < clients; ++client)
      connected_qps_.push_back(connections_[partner].qp(client));
    const uint32_t handles = outfit_.sends != Delivery::datagram ? 0 : outfit_.is_server ? clients : 1;
    for (uint32_t handle = 0; handle < handles; ++handle)
      addresses_.push_back(domain_.create_address(address, peer_port));
  }
}

const std::vector<ibv_qp*>& ServiceEndpoint::qps_of(Delivery carrier) const {
  static const std::vector<ibv_qp*> none;
  return carrier == Delivery::none ? none : carrier == Delivery::datagram ? datagram_qps_ : connected_qps_;
}

std::optional<int64_t> ServiceEndpoint::negotiated_mtu() const {
  return connections_.empty() ? std::nullopt : connections_.front().negotiated_mtu();
}

}  // namespace rdmabench
