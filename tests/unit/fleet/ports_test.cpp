#include "tools/fleet/ports.hpp"

#include <gmock/gmock.h>

#include "common/error.hpp"
#include "tests/unit/fleet/made_up_cluster.hpp"

namespace rdmabench::fleet {
namespace {

using testing::ElementsAre;
using Names = std::vector<std::string>;

// On one host with four NICs, the first two on node 0.
std::vector<Names> ports_of_ranks(const std::vector<int>& cpu_nodes, const Names& last_ranks_devices = {}) {
  MadeUpFleet fleet{.nics = 4};
  fleet.alter = [](int, PortSurvey& port) {
    port.info.kind = "hardware";
    port.info.numa_node = port.info.name < "nic2" ? 0 : 1;
  };
  std::vector<Candidates> ranks;
  std::vector<RankInfo> rank_infos;
  for (const int node : cpu_nodes) {
    ranks.push_back({.host = "a", .survey = fleet.survey(0)});
    rank_infos.push_back({.machine = "a", .topology = {{{node, node}}, {0, 1}}});
  }
  ranks.back().offered.devices = last_ranks_devices;
  std::vector<Names> names;
  for (const auto& ports : plan_ports(ranks, rank_infos, {}, false).ports) {
    names.emplace_back();
    for (const PortChoice& port : ports) names.back().push_back(port.info.name);
  }
  return names;
}

TEST(FleetPorts, RanksShareOutTheirHostsNicsByWhereTheirCpusAre) {
  EXPECT_THAT(ports_of_ranks({0}), ElementsAre(Names{"nic0", "nic1", "nic2", "nic3"}));
  EXPECT_THAT(ports_of_ranks({1, 0}), ElementsAre(Names{"nic2", "nic3"}, Names{"nic0", "nic1"}));
  EXPECT_THAT(ports_of_ranks({0, 1, 0, 1, 0}),
              ElementsAre(Names{"nic0"}, Names{"nic2"}, Names{"nic1"}, Names{"nic3"}, Names{"nic0"}));
}

TEST(FleetPorts, ARankThatNamesANicHasJustThat) {
  EXPECT_THAT(ports_of_ranks({0, 0}, {"nic1"}), ElementsAre(Names{"nic0", "nic2", "nic3"}, Names{"nic1"}));
  EXPECT_THAT(ports_of_ranks({0, 0}, {"nic9"}), ElementsAre(testing::SizeIs(4), Names{}));
}

}  // namespace
}  // namespace rdmabench::fleet
