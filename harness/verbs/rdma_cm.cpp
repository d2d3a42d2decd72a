#include "harness/verbs/rdma_cm.hpp"

#include <endian.h>
#include <fmt/format.h>
#include <net/if.h>
#include <poll.h>
#include <unistd.h>

#include <cstring>

#include "common/descriptor.hpp"
#include "common/error.hpp"

namespace rdmabench {

struct CmGreeting {
  uint64_t ticket = 0;
  uint32_t index = 0;
  uint32_t qp = 0;
};
static_assert(sizeof(CmGreeting) <= 56, "InfiniBand and RoCE carry no more private data, though siw does");

namespace {

// A link-local address means something only together with one of our own interfaces.
sockaddr_storage socket_address(const Gid& address, uint16_t service, const std::string& own_netdev) {
  sockaddr_storage storage{};
  if (address.is_ipv4()) {
    sockaddr_in v4{.sin_family = AF_INET, .sin_port = htobe16(service)};
    std::memcpy(&v4.sin_addr, &address.bytes[12], sizeof v4.sin_addr);
    std::memcpy(&storage, &v4, sizeof v4);
  } else {
    sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htobe16(service)};
    std::memcpy(&v6.sin6_addr, address.bytes.data(), sizeof v6.sin6_addr);
    if (address.is_link_local()) v6.sin6_scope_id = if_nametoindex(own_netdev.c_str());
    std::memcpy(&storage, &v6, sizeof v6);
  }
  return storage;
}

void check(int result, const char* call) {
  if (result != 0) throw Failure(fmt::format("{} failed: {}; see dmesg", call, error_text(errno)));
}

// rdma_cm picks a port from a space of its own. On iWARP it may then turn out to be some TCP socket's.
bool is_worth_another_port(int result, int attempt) {
  constexpr int most_attempts = 64;
  return result != 0 && (errno == EADDRINUSE || errno == EADDRNOTAVAIL) && attempt < most_attempts;
}

}  // namespace

CmBinding::CmBinding(const PortChoice& port, rdma_port_space space) {
  if (!port.address)
    throw Unsupported("the port has no IP address; on InfiniBand, give its IPoIB interface one");
  channel_.reset(rdma_create_event_channel());
  if (!channel_) throw Unsupported(fmt::format("{}; load the rdma_ucm module", error_text(errno)));
  set_nonblocking(channel_->fd);
  rdma_cm_id* id = nullptr;
  if (rdma_create_id(channel_.get(), &id, nullptr, space) != 0) throw Unsupported(error_text(errno));
  id_.reset(id);
  sockaddr_storage address = socket_address(*port.address, 0, port.address->netdev);
  if (rdma_bind_addr(id, reinterpret_cast<sockaddr*>(&address)) != 0) {
    throw Unsupported(fmt::format("cannot bind to {}: {}; give {} an IP address, or choose another GID",
                                  port.address->text(), error_text(errno), port.address->netdev));
  }
  if (id->verbs == nullptr || ibv_get_device_name(id->verbs->device) != port.info.name ||
      id->port_num != port.info.port) {
    throw Unsupported(
        fmt::format("{} leads to another port; give each port an address of its own", port.address->text()));
  }
}

// A copy, since an event must be acknowledged before its id can be destroyed.
struct CmConnector::Event {
  rdma_cm_event_type type;
  rdma_cm_id* id;
  CmGreeting greeting;
  CmPeer destination;
};

CmConnector::CmConnector(const PortChoice& port, const CmOptions& options, Duration timeout)
    : port_(port), options_(options), timeout_(timeout), binding_(std::in_place, port, options.port_space) {}

CmConnector::Event CmConnector::next_event(const Hooks& hooks, const char* awaited) {
  const Deadline deadline = deadline_in(timeout_);
  rdma_cm_event* received = nullptr;
  while (rdma_get_cm_event(binding_->channel(), &received) != 0) {
    if (errno != EAGAIN && errno != EINTR) check(-1, "rdma_get_cm_event");
    hooks.keep_going();
    if (has_passed(deadline)) {
      throw Failure(
          fmt::format("rdma_cm gave no {} in {}; check that {} and the peer's address can ping each other",
                      awaited, format_duration(timeout_), port_.address->text()));
    }
    wait_for(binding_->channel()->fd, POLLIN, 20);
  }
  const rdma_cm_event copy = *received;
  Event event{.type = copy.event, .id = copy.id};
  if (copy.event == RDMA_CM_EVENT_CONNECT_REQUEST && copy.param.conn.private_data_len >= sizeof(CmGreeting)) {
    std::memcpy(&event.greeting, copy.param.conn.private_data, sizeof(CmGreeting));
  }
  if (options_.port_space == RDMA_PS_UDP) event.destination = {copy.param.ud.ah_attr, copy.param.ud.qp_num};
  rdma_ack_cm_event(received);
  switch (copy.event) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
    case RDMA_CM_EVENT_CONNECT_REQUEST:
    case RDMA_CM_EVENT_ESTABLISHED:
    case RDMA_CM_EVENT_TIMEWAIT_EXIT:
      return event;
    default:
      throw Failure(fmt::format(
          "rdma_cm reported {} ({}) in place of {}; check that {} and the peer's address can ping each other",
          rdma_event_str(copy.event),
          copy.status < 0 ? error_text(-copy.status) : fmt::format("status {}", copy.status), awaited,
          port_.address->text()));
  }
}

CmConnector::Event CmConnector::await(rdma_cm_event_type type, const Hooks& hooks) {
  for (;;) {
    const Event event = next_event(hooks, rdma_event_str(type));
    if (event.type == type) return event;
  }
}

rdma_conn_param CmConnector::parameters() const {
  const auto reads = static_cast<uint8_t>(options_.read_depth);
  return {.responder_resources = reads,
          .initiator_depth = reads,
          .retry_count = options_.retries,
          .rnr_retry_count = receiver_not_ready_retries};
}

void CmConnector::set_traffic_class(rdma_cm_id* id) const {
  uint8_t value = options_.tclass;
  if (value != 0)
    check(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &value, sizeof value),
          "setting the traffic class");
}

void CmConnector::set_ack_timeout(rdma_cm_id* id) const {
  if (!options_.ack_timeout || options_.port_space != RDMA_PS_TCP) return;
  uint8_t value = *options_.ack_timeout;
  check(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &value, sizeof value),
        "setting the ACK timeout");
}

uint16_t CmConnector::listen() {
  check(getentropy(&ticket_, sizeof ticket_), "getentropy");
  for (int attempt = 1;; ++attempt) {
    set_traffic_class(binding_->id());
    const int result = rdma_listen(binding_->id(), 16);
    if (!is_worth_another_port(result, attempt)) {
      check(result, "rdma_listen");
      return be16toh(rdma_get_src_port(binding_->id()));
    }
    binding_.emplace(port_, options_.port_space);
  }
}

std::vector<CmPeer> CmConnector::accept_all(const Hooks& hooks) {
  std::vector<CmPeer> destinations;
  uint32_t established = 0;
  while (established < options_.qps) {
    const Event event = next_event(hooks, "connection");
    if (event.type == RDMA_CM_EVENT_ESTABLISHED) ++established;
    if (event.type != RDMA_CM_EVENT_CONNECT_REQUEST) continue;
    CmIdHandle id(event.id);
    const auto index = static_cast<uint32_t>(destinations.size());
    if (le64toh(event.greeting.ticket) != ticket_ || le32toh(event.greeting.index) != index) {
      rdma_reject(id.get(), nullptr, 0);
      continue;
    }
    ids_.push_back(std::move(id));
    set_ack_timeout(event.id);
    rdma_conn_param accepted = parameters();
    accepted.qp_num = hooks.create_qp(event.id)->qp_num;
    check(rdma_accept(event.id, &accepted), "rdma_accept");
    destinations.push_back({.qp = le32toh(event.greeting.qp)});
    // A datagram service has no third message.
    if (options_.port_space == RDMA_PS_UDP) ++established;
  }
  return destinations;
}

bool CmConnector::try_to_connect(const PortChoice& peer, uint16_t service, const Hooks& hooks, int attempt) {
  const auto milliseconds = static_cast<int>(std::clamp(to_seconds(timeout_) * 500, 1.0, 60'000.0));
  const auto index = static_cast<uint32_t>(ids_.size());
  rdma_cm_id* id = nullptr;
  check(rdma_create_id(binding_->channel(), &id, nullptr, options_.port_space), "rdma_create_id");
  ids_.emplace_back(id);
  set_traffic_class(id);
  set_ack_timeout(id);
  sockaddr_storage from = socket_address(*port_.address, 0, port_.address->netdev);
  sockaddr_storage to = socket_address(*peer.address, service, port_.address->netdev);
  check(rdma_resolve_addr(id, reinterpret_cast<sockaddr*>(&from), reinterpret_cast<sockaddr*>(&to),
                          milliseconds),
        "rdma_resolve_addr");
  await(RDMA_CM_EVENT_ADDR_RESOLVED, hooks);
  check(rdma_resolve_route(id, milliseconds), "rdma_resolve_route");
  await(RDMA_CM_EVENT_ROUTE_RESOLVED, hooks);

  const CmGreeting greeting{htole64(ticket_), htole32(index), htole32(hooks.create_qp(id)->qp_num)};
  rdma_conn_param asked = parameters();
  asked.private_data = &greeting;
  asked.private_data_len = sizeof greeting;
  const int result = rdma_connect(id, &asked);
  if (!is_worth_another_port(result, attempt)) {
    check(result, "rdma_connect");
    return true;
  }
  hooks.discard_last_qp();
  ids_.pop_back();
  return false;
}

std::vector<CmPeer> CmConnector::connect_all(const PortChoice& peer, uint16_t service, uint64_t ticket,
                                             const Hooks& hooks) {
  ticket_ = ticket;
  std::vector<CmPeer> destinations;
  while (destinations.size() < options_.qps) {
    int attempt = 1;
    while (!try_to_connect(peer, service, hooks, attempt)) ++attempt;
    destinations.push_back(await(RDMA_CM_EVENT_ESTABLISHED, hooks).destination);
  }
  return destinations;
}

void CmConnector::disconnect() {
  if (options_.port_space == RDMA_PS_UDP) return;
  for (const CmIdHandle& id : ids_) rdma_disconnect(id.get());
}

}  // namespace rdmabench
