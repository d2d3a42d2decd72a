// Stands in for librdmacm. Each id is an abstract Unix socket that is named after its port number, so the
// kernel keeps the port space, and tells each end when the other has gone.
//
// So both ends need one network namespace, an id costs a file descriptor, and a port number can be bound only
// once, whatever the address. Connecting takes no simulated time, a call never times out, and there is no
// TIMEWAIT_EXIT. An id needs an event channel, and on RC a QP from rdma_create_qp or rdma_create_qp_ex.
#include <fcntl.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/un.h>
#include <unistd.h>

#include <bit>
#include <cstdio>
#include <cstring>
#include <utility>

#include "simnic/context.hpp"
#include "simnic/ip_addresses.hpp"

using namespace simnic;

namespace {

// The statuses of a refused call: InfiniBand's reject reasons on RC, and its SIDR statuses on UD.
struct Refusal {
  int connected;
  int datagram;
};
constexpr Refusal no_listener{8, 1};
constexpr Refusal by_peer{28, 2};

// What one end tells the other.
struct Message {
  enum class Kind : uint8_t { request, reply, ready, reject } kind{};
  Refusal refusal = by_peer;
  sockaddr_storage from{};
  sockaddr_storage to{};
  GidRecord gid{};
  uint16_t lid = 0;
  uint32_t mtu = 0;
  uint8_t tos = 0;
  rdma_conn_param parameters{};  // with no pointer
  std::array<char, 196> private_data{};
};
using Kind = Message::Kind;

enum class State { idle, bound, listening, addressed, routed, calling, called, accepted, connected, ended };

struct Id : rdma_cm_id {
  State state = State::idle;
  int socket = -1;
  GidEntry gid;
  uint8_t tos = 0;
  uint8_t ack_timeout = 14;
  Message request;

  static Id& of(rdma_cm_id* id) { return *static_cast<Id*>(id); }
  [[nodiscard]] bool is_datagram() const { return ps == RDMA_PS_UDP; }
};

struct Event : rdma_cm_event {
  Message message;  // holds the private data
};

// Its descriptor is an epoll set of the ids' sockets and of `bell`, which is readable while events wait.
struct EventChannel : rdma_event_channel {
  int bell = -1;
  std::deque<std::unique_ptr<Event>> events;

  static EventChannel& of(rdma_event_channel* channel) { return *static_cast<EventChannel*>(channel); }
};

std::mutex ids_mutex;  // for every id and channel

int fail(int error) {
  errno = error;
  return -1;
}

// Like librdmacm's own, this context is shared by every id and is never closed.
void attach(Id& id, const AddressOwner& owner) {
  static ibv_context* context = nullptr;
  if (!context || context->device != &nic()) context = ibv_open_device(&nic());
  id.verbs = context;
  id.port_num = owner.port;
  id.gid = owner.gid;
  id.route.addr.addr.ibaddr = {.sgid = owner.gid.gid, .pkey = 0xffff};
}

Event& report(Id& id, rdma_cm_event_type type, int status = 0) {
  EventChannel& channel = EventChannel::of(id.channel);
  eventfd_write(channel.bell, 1);
  return *channel.events.emplace_back(new Event{{.id = &id, .event = type, .status = status}});
}

// The two READ depths change places, since the event gives them as this end sees them.
Event& report(Id& id, rdma_cm_event_type type, const Message& message, int status = 0) {
  Event& event = report(id, type, status);
  event.message = message;
  if (id.is_datagram()) {
    event.param.ud = {.private_data_len = message.parameters.private_data_len};
  } else {
    event.param.conn = message.parameters;
    std::swap(event.param.conn.responder_resources, event.param.conn.initiator_depth);
  }
  if (message.parameters.private_data_len > 0)
    event.param.conn.private_data = event.message.private_data.data();
  return event;
}

// Calls bind or connect.
int use_name(decltype(connect) call, const Id& id, uint16_t port) {
  sockaddr_un name{.sun_family = AF_UNIX};
  const int length = std::snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "rdmabench-simnic-%u-%s-%u",
                                   geteuid(), id.is_datagram() ? "udp" : "tcp", port);
  return call(id.socket, reinterpret_cast<sockaddr*>(&name), offsetof(sockaddr_un, sun_path) + 1 + length);
}

// An abstract socket has no permissions, and the NIC connects only the processes of one user.
bool is_own_user(int socket) {
  ucred peer{};
  socklen_t length = sizeof(peer);
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 && peer.uid == geteuid();
}

int watch(Id& id, State state) {
  id.state = state;
  epoll_event wanted{.events = EPOLLIN, .data = {.ptr = &id}};
  return epoll_ctl(id.channel->fd, EPOLL_CTL_ADD, id.socket, &wanted);
}

void hang_up(Id& id) {
  id.state = State::ended;
  if (id.socket < 0) return;
  epoll_ctl(id.channel->fd, EPOLL_CTL_DEL, id.socket, nullptr);
  close(std::exchange(id.socket, -1));
}

// A peer that has gone is noticed when its socket is next read.
void tell(int socket, const Message& message) {
  send(socket, &message, sizeof(message), MSG_NOSIGNAL);
}

bool hear(int socket, Message& message) {
  return recv(socket, &message, sizeof(message), MSG_DONTWAIT) == sizeof(message);
}

int bind_id(Id& id, const sockaddr_storage& address) {
  if (id.state != State::idle) return fail(EINVAL);
  if (address.ss_family == AF_UNSPEC) return fail(EAFNOSUPPORT);
  const auto owner = owner_of(address);
  if (!owner && !names_no_port(address)) return fail(nic().profile.rdma_cm ? EADDRNOTAVAIL : ENODEV);
  if (id.socket < 0) id.socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (id.socket < 0) return -1;

  constexpr uint32_t first_free_port = 32768;
  constexpr uint32_t free_ports = 28232;
  static uint32_t turn = getpid() * 64U;
  uint16_t port = port_number(address);
  for (uint32_t attempt = 1;; ++attempt) {
    if (port_number(address) == 0) port = first_free_port + turn++ % free_ports;
    if (use_name(bind, id, port) == 0) break;
    if (port_number(address) != 0 || attempt == free_ports) return -1;
  }
  id.route.addr.src_storage = with_port_number(address, port);
  id.state = State::bound;
  if (!names_no_port(address)) attach(id, *owner);
  return 0;
}

// Nothing if the parameters ask for too much. As on InfiniBand, private data is padded to its limit.
std::optional<Message> compose(const Id& id, Kind kind, rdma_conn_param parameters) {
  const uint8_t room = kind == Kind::request ? (id.is_datagram() ? 180 : 56)
                       : id.is_datagram()    ? 136
                       : kind == Kind::reply ? 196
                                             : 148;
  if (parameters.private_data_len > room) return std::nullopt;
  for (uint8_t* depth : {&parameters.responder_resources, &parameters.initiator_depth}) {
    if (*depth == RDMA_MAX_RESP_RES) *depth = nic().profile.max_rd_atomic;
    if (*depth > nic().profile.max_rd_atomic && !id.is_datagram()) return std::nullopt;
  }
  Message message{.kind = kind,
                  .from = id.route.addr.src_storage,
                  .to = id.route.addr.dst_storage,
                  .gid = {id.gid.gid, id.gid.type},
                  .lid = nic().profile.ethernet() ? uint16_t{0} : nic().tables.lid(id.port_num),
                  .mtu = nic().profile.mtu,
                  .tos = id.tos,
                  .parameters = parameters};
  if (parameters.private_data)
    std::memcpy(message.private_data.data(), parameters.private_data, parameters.private_data_len);
  message.parameters.private_data = nullptr;
  message.parameters.private_data_len = room;
  if (id.qp) message.parameters.qp_num = id.qp->qp_num;
  return message;
}

// The caller's type of service holds in both directions.
ibv_ah_attr path_to(const Id& id, const Message& peer) {
  return {.grh = {.dgid = peer.gid.gid,
                  .sgid_index = static_cast<uint8_t>(id.gid.index),
                  .hop_limit = 64,
                  .traffic_class = id.request.tos},
          .dlid = peer.lid,
          .is_global = nic().profile.ethernet(),
          .port_num = id.port_num};
}

int move_qp(ibv_qp* qp, ibv_qp_state state, ibv_qp_attr attributes = {}, int mask = 0) {
  attributes.qp_state = state;
  return qp && ibv_modify_qp(qp, &attributes, IBV_QP_STATE | mask) != 0 ? -1 : 0;
}

// Takes an RC QP to RTS. The reply settles the READ depths, and each end's QP number is its first PSN.
int connect_qp(Id& id, const Message& peer, uint8_t reads_served, uint8_t reads_sent) {
  if (!id.qp) return fail(EINVAL);
  const unsigned fetching = IBV_ACCESS_REMOTE_READ | (nic().profile.atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0);
  const ibv_qp_attr attributes{
      .path_mtu = static_cast<ibv_mtu>(std::bit_width(std::min(peer.mtu, nic().profile.mtu) / 256)),
      .rq_psn = peer.parameters.qp_num,
      .sq_psn = id.qp->qp_num,
      .dest_qp_num = peer.parameters.qp_num,
      .qp_access_flags = IBV_ACCESS_REMOTE_WRITE | (reads_served > 0 ? fetching : 0),
      .ah_attr = path_to(id, peer),
      .max_rd_atomic = reads_sent,
      .max_dest_rd_atomic = reads_served,
      .timeout = id.ack_timeout,
      .retry_cnt = std::min<uint8_t>(id.request.parameters.retry_count, 7),
      .rnr_retry = std::min<uint8_t>(peer.parameters.rnr_retry_count, 7)};
  id.route.addr.addr.ibaddr.dgid = peer.gid.gid;
  constexpr int receiving = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                            IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER | IBV_QP_ACCESS_FLAGS;
  constexpr int sending =
      IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  if (move_qp(id.qp, IBV_QPS_RTR, attributes, receiving) != 0) return -1;
  return move_qp(id.qp, IBV_QPS_RTS, attributes, sending);
}

// perftest's server listens a second time on its port, and its client calls without waiting for that. A real
// network is slow enough to hide the race, so the port that answered last is given a second to listen again.
bool dial(const Id& id, std::unique_lock<std::mutex>& lock) {
  static uint16_t answered_last = 0;
  const uint16_t port = port_number(id.route.addr.dst_storage);
  for (int tries_left = port == answered_last ? 500 : 0; use_name(connect, id, port) != 0; --tries_left) {
    if (tries_left == 0) return false;
    lock.unlock();
    usleep(2000);
    lock.lock();
  }
  answered_last = port;
  return is_own_user(id.socket);
}

void report_refusal(Id& id, const Message& message) {
  hang_up(id);
  if (id.is_datagram()) {
    report(id, RDMA_CM_EVENT_UNREACHABLE, message, message.refusal.datagram);
  } else {
    move_qp(id.qp, IBV_QPS_ERR);
    report(id, RDMA_CM_EVENT_REJECTED, message, message.refusal.connected);
  }
}

int take_call(Id& listener) {
  const int socket = accept4(listener.socket, nullptr, nullptr, SOCK_CLOEXEC);
  if (socket < 0) return -1;
  // The request follows the connection at once. Waiting for it means that a readable channel has an event.
  constexpr int patience_ms = 10'000;
  pollfd caller{.fd = socket, .events = POLLIN};
  Message request;
  const bool heard =
      is_own_user(socket) && TEMP_FAILURE_RETRY(poll(&caller, 1, patience_ms)) > 0 && hear(socket, request);
  const auto owner = heard ? owner_of(request.to, request.gid.type) : std::nullopt;
  const sockaddr_storage& bound = listener.route.addr.src_storage;
  if (!owner || !(names_no_port(bound) || is_same_host(bound, request.to))) {
    tell(socket, {.kind = Kind::reject, .refusal = no_listener});
    return close(socket);
  }
  Id& id = *new Id{{.channel = listener.channel,
                    .context = listener.context,
                    .ps = listener.ps,
                    .qp_type = listener.qp_type}};
  id.socket = socket;
  id.request = request;
  id.route.addr.src_storage = request.to;
  id.route.addr.dst_storage = request.from;
  attach(id, *owner);
  report(id, RDMA_CM_EVENT_CONNECT_REQUEST, request).listen_id = &listener;
  return watch(id, State::called);
}

void take_reply(Id& id, const Message& reply) {
  if (id.is_datagram()) {
    hang_up(id);
    rdma_ud_param& found = report(id, RDMA_CM_EVENT_ESTABLISHED, reply).param.ud;
    found.ah_attr = path_to(id, reply);
    found.qp_num = reply.parameters.qp_num;
    found.qkey = RDMA_UDP_QKEY;
  } else if (connect_qp(id, reply, reply.parameters.initiator_depth, reply.parameters.responder_resources)) {
    report(id, RDMA_CM_EVENT_CONNECT_ERROR, -errno);
    hang_up(id);
  } else {
    id.state = State::connected;
    tell(id.socket, {.kind = Kind::ready});
    report(id, RDMA_CM_EVENT_ESTABLISHED, reply);
  }
}

// For an id whose socket is readable.
int attend(Id& id) {
  if (id.state == State::listening) return take_call(id);
  Message message;
  const bool heard = hear(id.socket, message);
  if (heard && message.kind == Kind::reply) {
    take_reply(id, message);
  } else if (heard && message.kind == Kind::ready) {
    id.state = State::connected;
    report(id, RDMA_CM_EVENT_ESTABLISHED);
  } else if (id.state == State::connected) {
    hang_up(id);
    report(id, RDMA_CM_EVENT_DISCONNECTED);
  } else if (id.state == State::called && id.is_datagram()) {
    // A datagram service is not told that its caller has gone.
    epoll_ctl(id.channel->fd, EPOLL_CTL_DEL, id.socket, nullptr);
  } else {
    report_refusal(id, message);
  }
  return 0;
}

void quieten_if_empty(const EventChannel& channel) {
  eventfd_t ignored = 0;
  if (channel.events.empty()) eventfd_read(channel.bell, &ignored);
}

}  // namespace

rdma_event_channel* rdma_create_event_channel() {
  ibv_device** devices = ibv_get_device_list(nullptr);
  if (!devices) return refuse(ENODEV);
  ibv_free_device_list(devices);
  auto* channel = new EventChannel{{epoll_create1(EPOLL_CLOEXEC)}, eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
  const int error = errno;
  epoll_event wanted{.events = EPOLLIN};
  if (epoll_ctl(channel->fd, EPOLL_CTL_ADD, channel->bell, &wanted) == 0) return channel;
  rdma_destroy_event_channel(channel);
  return refuse(error);
}

void rdma_destroy_event_channel(rdma_event_channel* channel) {
  close(channel->fd);
  close(EventChannel::of(channel).bell);
  delete &EventChannel::of(channel);
}

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  EventChannel& own = EventChannel::of(channel);
  for (;;) {
    std::unique_lock lock(ids_mutex);
    for (epoll_event ready{}; own.events.empty() && epoll_wait(own.fd, &ready, 1, 0) == 1;) {
      if (attend(*static_cast<Id*>(ready.data.ptr)) != 0) return -1;
    }
    if (!own.events.empty()) {
      *event = own.events.front().release();
      own.events.pop_front();
      quieten_if_empty(own);
      return 0;
    }
    lock.unlock();
    if (fcntl(own.fd, F_GETFL) & O_NONBLOCK) return fail(EAGAIN);
    pollfd waiting{.fd = own.fd, .events = POLLIN};
    if (poll(&waiting, 1, -1) < 0) return -1;
  }
}

int rdma_ack_cm_event(rdma_cm_event* event) {
  if (!event) return fail(EINVAL);
  delete static_cast<Event*>(event);
  return 0;
}

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* context, rdma_port_space ps) {
  if (!channel || (ps != RDMA_PS_TCP && ps != RDMA_PS_UDP)) return fail(EOPNOTSUPP);
  const ibv_qp_type type = ps == RDMA_PS_UDP ? IBV_QPT_UD : IBV_QPT_RC;
  *id = new Id{{.channel = channel, .context = context, .ps = ps, .qp_type = type}};
  return 0;
}

int rdma_destroy_id(rdma_cm_id* id) {
  const std::lock_guard lock(ids_mutex);
  EventChannel& channel = EventChannel::of(id->channel);
  std::erase_if(channel.events, [&](const auto& event) { return event->id == id; });
  quieten_if_empty(channel);
  hang_up(Id::of(id));
  delete &Id::of(id);
  return 0;
}

int rdma_set_option(rdma_cm_id* id, int level, int optname, void* optval, size_t optlen) {
  if (level != RDMA_OPTION_ID || optname < 0 || optname > RDMA_OPTION_ID_ACK_TIMEOUT) return fail(ENOSYS);
  const bool is_byte = optname == RDMA_OPTION_ID_TOS || optname == RDMA_OPTION_ID_ACK_TIMEOUT;
  if (optlen != (is_byte ? 1 : sizeof(int))) return fail(EINVAL);
  const std::lock_guard lock(ids_mutex);
  if (optname == RDMA_OPTION_ID_TOS) Id::of(id).tos = *static_cast<uint8_t*>(optval);
  if (optname == RDMA_OPTION_ID_ACK_TIMEOUT) Id::of(id).ack_timeout = *static_cast<uint8_t*>(optval);
  return 0;
}

int rdma_bind_addr(rdma_cm_id* id, sockaddr* addr) {
  const std::lock_guard lock(ids_mutex);
  return bind_id(Id::of(id), stored(addr));
}

int rdma_listen(rdma_cm_id* id, int /*backlog*/) {
  const std::lock_guard lock(ids_mutex);
  Id& own = Id::of(id);
  if (own.state == State::idle && bind_id(own, {.ss_family = AF_INET}) != 0) return -1;
  if (own.state != State::bound) return fail(EINVAL);
  return listen(own.socket, SOMAXCONN) == 0 ? watch(own, State::listening) : -1;
}

int rdma_resolve_addr(rdma_cm_id* id, sockaddr* src_addr, sockaddr* dst_addr, int /*timeout_ms*/) {
  const std::lock_guard lock(ids_mutex);
  Id& own = Id::of(id);
  const sockaddr_storage to = stored(dst_addr);
  if (to.ss_family == AF_UNSPEC) return fail(EAFNOSUPPORT);
  sockaddr_storage from = stored(src_addr);
  if (from.ss_family == AF_UNSPEC) from.ss_family = to.ss_family;
  if (own.state == State::idle && bind_id(own, from) != 0) return -1;
  if (own.state != State::bound) return fail(EINVAL);
  sockaddr_storage& source = id->route.addr.src_storage;
  if (names_no_port(source)) source = with_port_number(source_toward(to), port_number(source));
  if (const auto owner = owner_of(source)) {
    attach(own, *owner);
    id->route.addr.dst_storage = to;
    own.state = State::addressed;
    report(own, RDMA_CM_EVENT_ADDR_RESOLVED);
  } else {
    report(own, RDMA_CM_EVENT_ADDR_ERROR, -ENODEV);
  }
  return 0;
}

int rdma_resolve_route(rdma_cm_id* id, int /*timeout_ms*/) {
  const std::lock_guard lock(ids_mutex);
  Id& own = Id::of(id);
  if (own.state != State::addressed) return fail(EINVAL);
  own.state = State::routed;
  report(own, RDMA_CM_EVENT_ROUTE_RESOLVED);
  return 0;
}

int rdma_create_qp_ex(rdma_cm_id* id, ibv_qp_init_attr_ex* qp_init_attr) {
  const ibv_pd* pd = (qp_init_attr->comp_mask & IBV_QP_INIT_ATTR_PD) ? qp_init_attr->pd : nullptr;
  if (id->qp || !pd || pd->context != id->verbs || qp_init_attr->qp_type != id->qp_type) return fail(EINVAL);
  ibv_qp* qp = ibv_create_qp_ex(id->verbs, qp_init_attr);
  if (!qp) return -1;
  const bool datagram = Id::of(id).is_datagram();
  move_qp(qp, IBV_QPS_INIT, {.qkey = datagram ? RDMA_UDP_QKEY : 0U, .port_num = id->port_num},
          IBV_QP_PKEY_INDEX | IBV_QP_PORT | (datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS));
  if (datagram) {
    move_qp(qp, IBV_QPS_RTR);
    move_qp(qp, IBV_QPS_RTS, {}, IBV_QP_SQ_PSN);
  }
  const std::lock_guard lock(ids_mutex);
  id->qp = qp;
  id->pd = qp->pd;
  return 0;
}

int rdma_create_qp(rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  ibv_qp_init_attr_ex wanted{qp_init_attr->qp_context, qp_init_attr->send_cq, qp_init_attr->recv_cq,
                             qp_init_attr->srq,        qp_init_attr->cap,     qp_init_attr->qp_type,
                             qp_init_attr->sq_sig_all, IBV_QP_INIT_ATTR_PD,   pd};
  const int result = rdma_create_qp_ex(id, &wanted);
  qp_init_attr->cap = wanted.cap;
  return result;
}

void rdma_destroy_qp(rdma_cm_id* id) {
  const std::lock_guard lock(ids_mutex);
  if (id->qp) ibv_destroy_qp(std::exchange(id->qp, nullptr));
}

int rdma_connect(rdma_cm_id* id, rdma_conn_param* conn_param) {
  constexpr rdma_conn_param usual{.responder_resources = RDMA_MAX_RESP_RES,
                                  .initiator_depth = RDMA_MAX_INIT_DEPTH,
                                  .retry_count = 7,
                                  .rnr_retry_count = 7};
  std::unique_lock lock(ids_mutex);
  Id& own = Id::of(id);
  const auto request = compose(own, Kind::request, conn_param ? *conn_param : usual);
  if (own.state != State::routed || !request) return fail(EINVAL);
  if (!id->qp && !own.is_datagram()) return fail(EOPNOTSUPP);
  own.request = *request;
  if (!dial(own, lock)) {
    report_refusal(own, {.refusal = no_listener});
    return 0;
  }
  tell(own.socket, *request);
  return watch(own, State::calling);
}

int rdma_accept(rdma_cm_id* id, rdma_conn_param* conn_param) {
  const std::lock_guard lock(ids_mutex);
  Id& own = Id::of(id);
  const auto within_limit = [](uint32_t depth) -> uint8_t {
    return std::min(depth, nic().profile.max_rd_atomic);
  };
  const rdma_conn_param as_asked{.responder_resources = within_limit(own.request.parameters.initiator_depth),
                                 .initiator_depth = within_limit(own.request.parameters.responder_resources),
                                 .rnr_retry_count = 7};
  const auto reply = compose(own, Kind::reply, conn_param ? *conn_param : as_asked);
  if (own.state != State::called || !reply) return fail(EINVAL);
  const rdma_conn_param& granted = reply->parameters;
  if (!own.is_datagram() &&
      connect_qp(own, own.request, granted.responder_resources, granted.initiator_depth))
    return -1;
  tell(own.socket, *reply);
  own.state = State::accepted;
  if (own.is_datagram()) hang_up(own);
  return 0;
}

int rdma_reject(rdma_cm_id* id, const void* private_data, uint8_t private_data_len) {
  const std::lock_guard lock(ids_mutex);
  Id& own = Id::of(id);
  const auto refusal = compose(own, Kind::reject, {private_data, private_data_len});
  if (own.state != State::called || !refusal) return fail(EINVAL);
  tell(own.socket, *refusal);
  hang_up(own);
  return 0;
}

int rdma_disconnect(rdma_cm_id* id) {
  const std::lock_guard lock(ids_mutex);
  Id& own = Id::of(id);
  if (own.is_datagram() || own.state < State::accepted) return fail(EINVAL);
  if (own.state != State::ended) report(own, RDMA_CM_EVENT_DISCONNECTED);
  hang_up(own);
  return move_qp(id->qp, IBV_QPS_ERR);
}

__be16 rdma_get_src_port(rdma_cm_id* id) {
  return htons(port_number(id->route.addr.src_storage));
}

__be16 rdma_get_dst_port(rdma_cm_id* id) {
  return htons(port_number(id->route.addr.dst_storage));
}
