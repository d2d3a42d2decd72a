#include "harness/verbs/choice.hpp"

#include <gmock/gmock.h>

#include <algorithm>

#include "common/error.hpp"
#include "tests/unit/harness/made_up.hpp"

namespace rdmabench {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

// mlx5 lists each address twice, as RoCE v1 and v2.
GidTable both_versions(int first, const std::vector<std::pair<std::string, std::string>>& addresses) {
  GidTable table;
  for (const auto& [address, netdev] : addresses) {
    for (const char* type : {"v1", "v2"}) table.push_back(gid(first++, address, type, netdev));
  }
  return table;
}

int best_index(const GidTable& table, const GidTable& peers = {}) {
  return best_gid(table, peers).value().gid.index;
}

PortSurvey roce(const std::string& name, GidTable gids, double gigabits = 100,
                const std::string& kind = "hardware") {
  return {.info = {.name = name, .kind = kind, .link = {"roce", gigabits * 1e9}},
          .needs_grh = true,
          .gids = std::move(gids)};
}

PortSurvey roce_on(const std::string& name, const std::string& address, double gigabits = 100,
                   const std::string& kind = "hardware") {
  return roce(name, both_versions(0, {{"fe80::1", "e0"}, {address, "e0"}}), gigabits, kind);
}

PortSurvey infiniband(const std::string& name, int lid) {
  return {.info = {.name = name, .kind = "hardware", .link = {"infiniband", 200e9}, .lid = lid},
          .gids = {gid(0, "fe80::2", "ib")}};
}

Candidates host(const std::string& name, std::vector<PortSurvey> ports, PortRequest offered = {}) {
  return {.host = name, .survey = {std::move(ports), "no driver is loaded"}, .offered = std::move(offered)};
}

std::string names(const std::vector<std::vector<PortChoice>>& choices) {
  std::string text;
  for (const auto& rank : choices) {
    for (const PortChoice& port : rank) text += port.info.name + " ";
    text += "| ";
  }
  return text;
}

TEST(Gid, AnAddressOnBothATunnelAndTheBondIsTakenFromTheBond) {
  const GidTable table =
      both_versions(0, {{"fe80::9", "bond7"}, {"10.1.2.3", "overlay9"}, {"10.1.2.3", "bond7"}});
  EXPECT_EQ(best_index(table), 5);
  EXPECT_EQ(best_index(table, table), 5);
  EXPECT_THAT(best_gid(table, {})->why, HasSubstr("own netdev"));
  EXPECT_EQ(
      best_index(both_versions(0, {{"fe80::9", "bond7"}, {"10.1.2.3", "bond7"}, {"10.1.2.3", "overlay9"}})),
      3);
}

TEST(Gid, PodsWhoseTablesStartLateGetDifferentIndexes) {
  const auto choices = choose_ports({host("a", {roce("nic4", both_versions(4, {{"10.7.0.1", "pod0"}}))}),
                                     host("b", {roce("nic4", both_versions(6, {{"10.7.0.2", "pod0"}}))})},
                                    {}, {});
  EXPECT_EQ(choices[0][0].info.gid_index, 5);
  EXPECT_EQ(choices[1][0].info.gid_index, 7);
}

TEST(Gid, ThePeersSubnetAndFamilyComeBeforeThePortsOwnNetdev) {
  const GidTable table =
      both_versions(0, {{"fe80::9", "e0"}, {"10.1.0.1", "e0"}, {"10.2.0.1", "e0.20"}, {"fd00::1", "e0"}});
  EXPECT_EQ(best_index(table), 3);
  EXPECT_EQ(best_index(table, {gid(3, "10.2.0.9", "v2")}), 5);
  EXPECT_EQ(best_index(table, {gid(3, "fd00::2", "v2")}), 7);
  EXPECT_EQ(best_index(table, {gid(0, "10.1.0.9", "v1")}), 2);
}

TEST(Gid, ASubnetIsAsLongAsItsInterfaceSays) {
  Gid own = gid(0, "10.1.0.1", "v2");
  EXPECT_FALSE(on_subnet_of(own, gid(0, "10.1.7.1", "v2")));
  own.prefix_bits = 96 + 21;
  EXPECT_TRUE(on_subnet_of(own, gid(0, "10.1.7.1", "v2")));
  EXPECT_FALSE(on_subnet_of(own, gid(0, "10.1.8.1", "v2")));
}

TEST(Gid, OnlyATableWithNothingVisibleIsRefused) {
  EXPECT_EQ(best_index({gid(0, "fe80::9", "v1", "e0")}), 0);
  GidTable table = both_versions(0, {{"10.1.0.1", "elsewhere"}, {"10.2.0.1", "e0"}});
  table[0].visible = table[1].visible = false;
  EXPECT_EQ(best_index(table), 3);
  table.resize(2);
  EXPECT_THAT(problem_with(roce("nic0", table)), HasSubstr("cannot be seen"));
  EXPECT_THAT([] { choose_ports({host("a", {roce("nic0", {})})}, {}, {}); },
              ThrowsMessage<UsageError>(AllOf(HasSubstr("GID table is empty"), HasSubstr("macvlan"))));
}

TEST(Choice, TakesActiveHardwareAndThenTheFastest) {
  PortSurvey down = roce_on("down", "10.0.0.1", 400);
  down.problem = "it is down";
  const Candidates here = host("a", {down, roce_on("soft", "10.0.1.1", 800, "software"),
                                     roce_on("slow", "10.0.2.1", 25), roce_on("fast", "10.0.3.1")});
  Candidates twin = here;
  twin.local = true;
  EXPECT_EQ(names(choose_ports({here, twin}, {}, {})), "fast | fast | ");
  EXPECT_EQ(names(choose_ports({here, twin}, {.devices = {"slow"}}, {})), "slow | slow | ");
  EXPECT_EQ(names(choose_ports({here, twin}, {.devices = {"slow"}}, {.devices = {"fast"}})),
            "slow | fast | ");
  EXPECT_THAT([&] { choose_ports({here}, {.devices = {"down"}}, {}); },
              ThrowsMessage<UsageError>(HasSubstr("it is down")));
  EXPECT_THAT([&] { choose_ports({here}, {.devices = {"x"}}, {}); },
              ThrowsMessage<UsageError>(HasSubstr("slow port 1, fast port 1")));
  EXPECT_THAT([] { choose_ports({host("a", {})}, {}, {}); },
              ThrowsMessage<UsageError>(AllOf(HasSubstr("no driver"), HasSubstr("-d sim"))));
}

TEST(Choice, BothEndsAreOfOneKindAndOnOneSubnet) {
  const Candidates a = host("a", {infiniband("ib0", 3), roce_on("x", "10.0.1.1"), roce_on("y", "10.0.2.1")});
  const Candidates b = host("b", {roce_on("x", "10.0.9.2"), roce_on("z", "10.0.2.2")});
  EXPECT_EQ(names(choose_ports({a, b}, {}, {})), "y | z | ");
  EXPECT_EQ(names(choose_ports({a, b}, {.devices = {"y", "x"}}, {})), "y x | z x | ");
  EXPECT_EQ(names(choose_ports({a, b}, {}, {.address = "10.0.9.2"})), "x | x | ");
  EXPECT_THAT([&] { choose_ports({a, b}, {.devices = {"ib0"}}, {}); },
              ThrowsMessage<UsageError>(HasSubstr("cannot talk")));
  EXPECT_THAT([&] { choose_ports({a, b}, {.devices = {"x", "y"}, .ports = {1, 1, 1}}, {}); },
              ThrowsMessage<UsageError>(HasSubstr("paired")));
}

TEST(Choice, AnAgentsOwnFlagsHoldUnlessTheLeaderAsksOtherwise) {
  const Candidates a = host("a", {roce_on("x", "10.0.1.1")});
  const Candidates b =
      host("b", {roce_on("x", "10.0.1.2"), roce_on("z", "10.0.2.2")}, {.devices = {"z"}, .gid_index = 2});
  const auto choices = choose_ports({a, b}, {}, {});
  EXPECT_EQ(names(choices), "x | z | ");
  EXPECT_EQ(choices[0][0].info.gid_type, "v1");
  EXPECT_EQ(choose_ports({a, b}, {}, {.devices = {"x"}})[1][0].info.gid_index, 3);
}

TEST(Choice, InfiniBandLanesPairByName) {
  const Candidates a = host("a", {infiniband("ib0", 1), infiniband("ib1", 2)});
  const Candidates b = host("b", {infiniband("ib0", 3), infiniband("ib1", 4)});
  EXPECT_EQ(names(choose_ports({a, b}, {.devices = {"ib1"}}, {})), "ib1 | ib1 | ");
  EXPECT_EQ(names(choose_ports({a, b}, {.devices = {"ib1", "ib0"}}, {})), "ib1 ib0 | ib1 ib0 | ");
}

}  // namespace
}  // namespace rdmabench
