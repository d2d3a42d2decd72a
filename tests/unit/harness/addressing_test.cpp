#include "harness/verbs/addressing.hpp"

#include <gtest/gtest.h>

#include "harness/verbs/counters.hpp"
#include "tests/unit/harness/made_up.hpp"

namespace rdmabench {
namespace {

PortChoice infiniband_port(int port, int lid, const std::string& address) {
  return {.info = {.port = port, .lid = lid}, .gid = gid(0, address, "ib")};
}

ibv_ah_attr address(const PortChoice& own, const PortChoice& peer,
                    const std::map<std::string, std::string>& sweeps = {}) {
  return address_of_peer(own, peer, connection_options(params_of("bandwidth", sweeps)));
}

TEST(Addressing, InfiniBandGoesByThePeersLid) {
  const ibv_ah_attr found =
      address(infiniband_port(2, 7, "fe80::1"), infiniband_port(1, 41, "fe80::2"), {{"sl", "13"}});
  EXPECT_EQ(found.dlid, 41);
  EXPECT_EQ(found.port_num, 2);
  EXPECT_EQ(found.sl, 13);
  EXPECT_EQ(found.is_global, 0);
}

TEST(Addressing, InfiniBandAddsTheGlobalHeaderWhereItIsNeeded) {
  const PortChoice own = infiniband_port(1, 7, "fe80::1");
  PortChoice peer = infiniband_port(1, 41, "fe80::2");
  EXPECT_EQ(address(own, peer, {{"tclass", "8"}}).is_global, 1);
  EXPECT_EQ(address(own, peer, {{"flow_label", "8"}}).is_global, 1);
  EXPECT_EQ(address(own, infiniband_port(1, 41, "fec0:0:0:5::2")).is_global, 1);
  EXPECT_EQ(address(own, infiniband_port(1, 0, "fe80::2")).grh.dgid.raw[15], 2);
  peer.needs_grh = true;
  EXPECT_EQ(address(own, peer).is_global, 1);
  EXPECT_EQ(address(own, peer).dlid, 41);
}

TEST(Addressing, RoceCarriesOurIndexAndTheirGid) {
  const PortChoice own{.gid = gid(5, "10.0.0.1", "v2"), .needs_grh = true};
  const PortChoice peer{.gid = gid(7, "10.0.0.2", "v2"), .needs_grh = true};
  const ibv_global_route route = address(own, peer, {{"tclass", "106"}, {"flow_label", "0xabcde"}}).grh;
  EXPECT_EQ(route.sgid_index, 5);
  EXPECT_EQ(route.dgid.raw[15], 2);
  EXPECT_GE(route.hop_limit, 64);
  EXPECT_EQ(route.traffic_class, 106);
  EXPECT_EQ(route.flow_label, 0xabcde);
}

TEST(Addressing, EachTransitionHasExactlyItsAttributes) {
  const auto mask = [](const char* transport, ibv_qp_state state) {
    return standard_transition(state, {.transport = &find_transport(transport), .mtu = 1024}).mask &
           ~IBV_QP_STATE;
  };
  constexpr int connected = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
  EXPECT_EQ(mask("uc", IBV_QPS_INIT), IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  EXPECT_EQ(mask("ud", IBV_QPS_INIT), IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
  EXPECT_EQ(mask("rc", IBV_QPS_RTR), connected | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  EXPECT_EQ(mask("uc", IBV_QPS_RTR), connected);
  EXPECT_EQ(mask("ud", IBV_QPS_RTR), 0);
  EXPECT_EQ(mask("uc", IBV_QPS_RTS), IBV_QP_SQ_PSN);
  const ibv_qp_attr ready =
      standard_transition(IBV_QPS_RTR,
                          {.transport = &find_transport("rc"), .mtu = 2048, .peer_psn = 0xfedcba98})
          .attributes;
  EXPECT_EQ(ready.path_mtu, IBV_MTU_2048);
  EXPECT_EQ(ready.rq_psn, 0xdcba98);
  EXPECT_LT(standard_transition(IBV_QPS_RTS, {.transport = &find_transport("rc")}).attributes.retry_cnt, 7);
}

TEST(Addressing, APartitionIsJoinedAsAFullMemberWherePossible) {
  const std::vector<uint16_t> table = {0x7fff, 0xffff, 0x0012, 0};
  EXPECT_EQ(find_partition(table, 0x7fff), 1);
  EXPECT_EQ(find_partition(table, 0x8012), 2);
  EXPECT_EQ(find_partition(table, 0x8000), std::nullopt);
  EXPECT_EQ(find_partition(table, 0x8013), std::nullopt);
}

TEST(Link, WidthsAndSpeedsAreCodes) {
  EXPECT_EQ(*lanes_of_width(2) * *lane_bits_per_second(128), 400e9);
  EXPECT_EQ(*lanes_of_width(16) * *lane_bits_per_second(64), 100e9);
  EXPECT_EQ(lanes_of_width(3), std::nullopt);
  EXPECT_EQ(lane_bits_per_second(0), std::nullopt);
}

TEST(Link, LineCodingTakesItsShareUpToFdr) {
  EXPECT_DOUBLE_EQ(40 * *share_left_by_line_coding(4), 32);
  EXPECT_NEAR(56 * *share_left_by_line_coding(16), 54.55, 0.01);
  EXPECT_EQ(share_left_by_line_coding(8), std::nullopt);
  EXPECT_EQ(share_left_by_line_coding(32), std::nullopt);
}

TEST(Counters, OneThatIsStuckOrWasResetHasNoChange) {
  const CounterChanges changes = changes_between({{"port_xmit_data", 10},
                                                  {"port_rcv_data", 10},
                                                  {"link_downed", 255},
                                                  {"symbol_error", 250},
                                                  {"reset", 9}},
                                                 {{"port_xmit_data", 25},
                                                  {"port_rcv_data", 0xffffffff},
                                                  {"link_downed", 255},
                                                  {"symbol_error", 255},
                                                  {"reset", 1}});
  const CounterChanges expected = {{"port_xmit_data", 15},
                                   {"port_rcv_data", std::nullopt},
                                   {"link_downed", std::nullopt},
                                   {"symbol_error", 5},
                                   {"reset", std::nullopt}};
  EXPECT_EQ(changes, expected);
}

TEST(Addressing, OnlyATimedOutResolutionIsTriedAgainAndNotForEver) {
  const auto outcome = [](std::vector<int> errors) {
    size_t calls = 0;
    const int error = despite_lost_arp([&] { return errors.at(calls++); }, [] {});
    return std::pair(error, calls);
  };
  EXPECT_EQ(outcome({ETIMEDOUT, 0}), std::pair(0, size_t{2}));
  EXPECT_EQ(outcome({EINVAL}), std::pair(EINVAL, size_t{1}));
  EXPECT_EQ(outcome({ETIMEDOUT, ETIMEDOUT, ETIMEDOUT}), std::pair(ETIMEDOUT, size_t{3}));
}

}  // namespace
}  // namespace rdmabench
