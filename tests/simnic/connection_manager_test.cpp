// librdmacm's calls, with both ends on one thread.
#include <arpa/inet.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <rdma/rdma_cma.h>

#include <string>
#include <vector>

namespace simnic_test {
namespace {

struct Heard : rdma_cm_event {
  std::string private_data;
};

class ConnectionManager : public testing::Test {
 protected:
  // rdma_cm's context is never closed, so one profile serves the whole process.
  void SetUp() override {
    setenv("RDMABENCH_SIM_PROFILE", "connectx-roce", 1);
    for (rdma_event_channel** channel : {&server, &client}) {
      *channel = rdma_create_event_channel();
      ASSERT_NE(*channel, nullptr);
      fcntl((*channel)->fd, F_SETFL, O_NONBLOCK);
    }
  }

  void TearDown() override {
    EXPECT_FALSE(is_readable(server));
    EXPECT_FALSE(is_readable(client));
    while (!ids_.empty()) destroy(ids_.back());
    if (cq_ != nullptr) ibv_destroy_cq(cq_);
    if (pd_ != nullptr) ibv_dealloc_pd(pd_);
    rdma_destroy_event_channel(server);
    rdma_destroy_event_channel(client);
  }

  static bool is_readable(const rdma_event_channel* channel) {
    pollfd wanted{.fd = channel->fd, .events = POLLIN};
    return poll(&wanted, 1, 0) == 1;
  }

  static sockaddr_in address(const char* host, __be16 port) {
    return {.sin_family = AF_INET, .sin_port = port, .sin_addr = {inet_addr(host)}};
  }

  static int bind(rdma_cm_id* id, const char* host, __be16 port = 0) {
    sockaddr_in own = address(host, port);
    return rdma_bind_addr(id, reinterpret_cast<sockaddr*>(&own)) == 0 ? 0 : errno;
  }

  static ibv_qp_attr attributes_of(const rdma_cm_id* id) {
    ibv_qp_attr attributes{};
    ibv_qp_init_attr ignored{};
    ibv_query_qp(id->qp, &attributes, 0, &ignored);
    return attributes;
  }

  Heard expect(rdma_event_channel* channel, rdma_cm_event_type type) {
    EXPECT_TRUE(is_readable(channel));
    rdma_cm_event* event = nullptr;
    if (rdma_get_cm_event(channel, &event) != 0) throw std::runtime_error("no event came");
    EXPECT_EQ(event->event, type);
    const auto* data = static_cast<const char*>(event->param.conn.private_data);
    Heard heard{*event, data == nullptr ? "" : data};
    if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) ids_.push_back(event->id);
    rdma_ack_cm_event(event);
    return heard;
  }

  rdma_cm_id* create(rdma_event_channel* channel, rdma_port_space space = RDMA_PS_TCP) {
    EXPECT_EQ(rdma_create_id(channel, &ids_.emplace_back(), nullptr, space), 0);
    return ids_.back();
  }

  void destroy(rdma_cm_id* id) {
    std::erase(ids_, id);
    rdma_destroy_qp(id);
    rdma_destroy_id(id);
  }

  void add_qp(rdma_cm_id* id) {
    if (pd_ == nullptr) pd_ = ibv_alloc_pd(id->verbs);
    if (cq_ == nullptr) cq_ = ibv_create_cq(id->verbs, 4, nullptr, nullptr, 0);
    ibv_qp_init_attr wanted{.send_cq = cq_, .recv_cq = cq_, .cap = {1, 1, 1, 1}, .qp_type = id->qp_type};
    EXPECT_EQ(rdma_create_qp(id, pd_, &wanted), 0);
  }

  __be16 listen(const char* host = "0.0.0.0") {
    rdma_cm_id* id = create(server);
    EXPECT_EQ(bind(id, host), 0);
    EXPECT_EQ(rdma_listen(id, 1), 0);
    return rdma_get_src_port(id);
  }

  rdma_cm_id* route_to(__be16 port, rdma_port_space space = RDMA_PS_TCP) {
    rdma_cm_id* id = create(client, space);
    sockaddr_in to = address("127.0.0.1", port);
    EXPECT_EQ(rdma_resolve_addr(id, nullptr, reinterpret_cast<sockaddr*>(&to), 1000), 0);
    expect(client, RDMA_CM_EVENT_ADDR_RESOLVED);
    EXPECT_EQ(rdma_resolve_route(id, 1000), 0);
    expect(client, RDMA_CM_EVENT_ROUTE_RESOLVED);
    add_qp(id);
    return id;
  }

  // Returns the caller's id and the accepted one.
  std::pair<rdma_cm_id*, rdma_cm_id*> connect() {
    rdma_cm_id* caller = route_to(listen());
    uint8_t tos = 41;
    EXPECT_EQ(rdma_set_option(caller, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof(tos)), 0);
    rdma_conn_param asked{"hello", 5, /*responder_resources=*/2, /*initiator_depth=*/3};
    EXPECT_EQ(rdma_connect(caller, &asked), 0);
    const Heard request = expect(server, RDMA_CM_EVENT_CONNECT_REQUEST);
    EXPECT_EQ(request.private_data, "hello");
    EXPECT_EQ(request.param.conn.responder_resources, 3);
    add_qp(request.id);
    EXPECT_EQ(rdma_accept(request.id, nullptr), 0);
    expect(client, RDMA_CM_EVENT_ESTABLISHED);
    expect(server, RDMA_CM_EVENT_ESTABLISHED);
    return {caller, request.id};
  }

  rdma_event_channel* server = nullptr;
  rdma_event_channel* client = nullptr;

 private:
  std::vector<rdma_cm_id*> ids_;
  ibv_pd* pd_ = nullptr;
  ibv_cq* cq_ = nullptr;
};

TEST_F(ConnectionManager, BothQpsGetWhatTheCallerAskedFor) {
  const auto [caller, accepted] = connect();
  for (const auto& [own, peer] : {std::pair(caller, accepted), std::pair(accepted, caller)}) {
    const ibv_qp_attr attributes = attributes_of(own);
    EXPECT_EQ(attributes.qp_state, IBV_QPS_RTS);
    EXPECT_EQ(attributes.dest_qp_num, peer->qp->qp_num);
    EXPECT_EQ(attributes.path_mtu, IBV_MTU_1024);
    EXPECT_EQ(attributes.ah_attr.grh.sgid_index, 5);
    EXPECT_EQ(attributes.ah_attr.grh.traffic_class, 41);
    EXPECT_EQ(attributes.max_rd_atomic, own == caller ? 3 : 2);
    EXPECT_EQ(attributes.max_dest_rd_atomic, own == caller ? 2 : 3);
  }
}

TEST_F(ConnectionManager, EachEndHearsOfADisconnectionOnce) {
  const auto [caller, accepted] = connect();
  EXPECT_EQ(rdma_disconnect(caller), 0);
  EXPECT_EQ(attributes_of(caller).qp_state, IBV_QPS_ERR);
  expect(client, RDMA_CM_EVENT_DISCONNECTED);
  expect(server, RDMA_CM_EVENT_DISCONNECTED);
  EXPECT_EQ(rdma_disconnect(accepted), 0);
}

TEST_F(ConnectionManager, APeerThatHasGoneIsDisconnected) {
  destroy(connect().second);
  expect(client, RDMA_CM_EVENT_DISCONNECTED);
}

TEST_F(ConnectionManager, ARejectionCarriesItsPrivateData) {
  EXPECT_EQ(rdma_connect(route_to(listen()), nullptr), 0);
  EXPECT_EQ(rdma_reject(expect(server, RDMA_CM_EVENT_CONNECT_REQUEST).id, "busy", 4), 0);
  const Heard rejection = expect(client, RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(rejection.status, 28);
  EXPECT_EQ(rejection.private_data, "busy");
}

TEST_F(ConnectionManager, ACallThatNobodyListensForIsRefused) {
  for (const rdma_port_space space : {RDMA_PS_TCP, RDMA_PS_UDP}) {
    rdma_cm_id* silent = create(server, space);
    ASSERT_EQ(bind(silent, "0.0.0.0"), 0);
    EXPECT_EQ(rdma_connect(route_to(rdma_get_src_port(silent), space), nullptr), 0);
    if (space == RDMA_PS_TCP) {
      EXPECT_EQ(expect(client, RDMA_CM_EVENT_REJECTED).status, 8);
    } else {
      EXPECT_EQ(expect(client, RDMA_CM_EVENT_UNREACHABLE).status, 1);
    }
  }
}

TEST_F(ConnectionManager, AListenerTakesOnlyCallsToItsAddress) {
  EXPECT_EQ(rdma_connect(route_to(listen("192.0.2.1")), nullptr), 0);
  rdma_cm_event* event = nullptr;
  EXPECT_EQ(rdma_get_cm_event(server, &event), -1);
  EXPECT_EQ(errno, EAGAIN);
  EXPECT_EQ(expect(client, RDMA_CM_EVENT_REJECTED).status, 8);
}

TEST_F(ConnectionManager, BindingNeedsAFreePortAndOneOfTheNicsAddresses) {
  EXPECT_EQ(bind(create(server), "0.0.0.0", listen()), EADDRINUSE);
  EXPECT_EQ(bind(create(server), "192.0.2.9"), EADDRNOTAVAIL);
}

TEST_F(ConnectionManager, ARequestKeepsWithinTheLimits) {
  rdma_cm_id* caller = route_to(listen());
  const std::string data(57, 'x');
  for (rdma_conn_param asked : {rdma_conn_param{data.data(), 57}, rdma_conn_param{.initiator_depth = 17}}) {
    EXPECT_EQ(rdma_connect(caller, &asked), -1);
    EXPECT_EQ(errno, EINVAL);
  }
}

}  // namespace
}  // namespace simnic_test
