#include <gmock/gmock.h>

#include <bit>

#include "common/error.hpp"
#include "harness/run/patterns.hpp"
#include "tests/unit/common/scratch_folder.hpp"
#include "tests/unit/fleet/made_up_cluster.hpp"
#include "tools/suspects/rails.hpp"

namespace rdmabench::fleet {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<Round> first_rounds(Scan& scan) {
  std::vector<Round> rounds;
  for (size_t left = scan.rounds_ahead(); left > 0; --left) rounds.push_back(scan.next_round().value());
  return rounds;
}

TEST(Pairing, EveryNicMeetsItsPartnersOnItsRailInRoundsThatDoNotGrow) {
  for (const int hosts : {2, 3, 4, 5, 6, 7, 8, 9, 64, 255}) {
    for (const size_t partners : {size_t{1}, size_t{3}, size_t{4}, all_partners}) {
      if (partners == all_partners && hosts > 9) continue;
      SCOPED_TRACE(testing::Message() << hosts << " hosts, " << partners << " partners");
      const size_t possible = std::min<size_t>(partners, hosts - 1);
      Scan scan = scan_of({.hosts = hosts, .nics = 2}, {.partners = partners, .seed = 7});
      std::vector<std::set<size_t>> met(scan.nodes().size());
      const auto rounds = first_rounds(scan);
      for (const Round& round : rounds) {
        std::set<int> busy;
        for (const Pair& pair : round.pairs) {
          EXPECT_EQ(scan.nodes()[pair.first].rail(), scan.nodes()[pair.second].rail());
          for (const size_t node : {pair.first, pair.second}) {
            EXPECT_TRUE(busy.insert(scan.nodes()[node].rank).second);
            EXPECT_TRUE(met[node].insert(pair.other(node)).second);
          }
        }
      }
      for (const auto& own : met) EXPECT_GE(own.size(), possible);
      EXPECT_LE(rounds.size(), 2 * (possible + (hosts % 2 == 0 ? 0 : 2)));
    }
  }
}

TEST(Pairing, RanksThatShareAPortAreNotMeasuredAtOnceAndMeetAnotherHost) {
  std::vector<HostInfo> hosts;
  hosts.reserve(8);
  for (int rank = 0; rank < 8; ++rank)
    hosts.push_back({.rank = rank,
                     .hostname = rank % 2 == 0 ? "a" : "b",
                     .devices = {{.name = "mlx5_0", .kind = "hardware"}}});
  Scan scan(nodes_of(hosts), {}, {});
  EXPECT_EQ(scan.nodes()[3].name, "b/mlx5_0@3");
  for (const Round& round : first_rounds(scan)) {
    ASSERT_EQ(round.pairs.size(), 1);
    EXPECT_NE(scan.nodes()[round.pairs[0].first].host, scan.nodes()[round.pairs[0].second].host);
  }
}

TEST(Pairing, ANicThatIsAloneOnItsRailOrOfItsModelStillGetsPartners) {
  MadeUpFleet fleet{.hosts = 6};
  fleet.alter = [](int host, PortSurvey& port) {
    if (host == 1) port.info.name = "other";
    if (host == 2) port.info.kind = "software";
    if (host == 3) port.info = {.name = "eth", .kind = "software", .link = {"roce"}};
  };
  Nodes nodes = fleet.nodes();
  guess_rails(nodes);
  EXPECT_THAT(group_nodes(nodes), ElementsAre(testing::UnorderedElementsAre(0, 1, 2, 4, 5)));
}

TEST(Pairing, TwoGoodNodesMeetWhicheverSixInTenAreBad) {
  for (int hosts = 4; hosts <= 12; ++hosts) {
    Scan scan = scan_of({.hosts = hosts});
    std::vector<unsigned> pairs;
    for (const Round& round : first_rounds(scan)) {
      for (const Pair& pair : round.pairs) pairs.push_back(1U << pair.first | 1U << pair.second);
    }
    for (unsigned good = 0; good < 1U << hosts; ++good) {
      const bool meet = std::ranges::any_of(pairs, [&](unsigned pair) { return (pair & good) == pair; });
      ASSERT_TRUE(meet || 10 * std::popcount(good) < 4 * hosts) << hosts << " hosts, of which " << good;
    }
  }
}

TEST(Selection, NamesAreHostsNodesOrRanks) {
  const Nodes nodes = MadeUpFleet{.hosts = 4, .nics = 2}.nodes();
  EXPECT_THAT(select_nodes(nodes, {"NODE0001.site", "node0002/nic1", "0"}), ElementsAre(0, 1, 2, 3, 5));
  EXPECT_THAT([&] { select_nodes(nodes, {"node9"}); },
              ThrowsMessage<UsageError>(HasSubstr("called 'node9'")));
  EXPECT_THAT([&] { select_nodes(nodes, {"0", "1", "2", "3"}); },
              ThrowsMessage<UsageError>(HasSubstr("every node")));
}

TEST_F(Files, APairOfHostsIsAPairOnEachRail) {
  const auto pairs_in = [&](const std::string& text) {
    put("pairs", text);
    std::vector<std::pair<size_t, size_t>> ends;
    for (const Pair& pair :
         pairs_named(MadeUpFleet{.hosts = 4, .nics = 2}.nodes(), read_pair_file("pairs"), {"gone"}))
      ends.emplace_back(pair.first, pair.second);
    return ends;
  };
  EXPECT_THAT(
      pairs_in("# leaf 1\r\nnode0000 node0001\r\n\r\n1,0\nnode0002/nic0\tnode0003/nic1 # across\ngone 2"),
      ElementsAre(std::pair(0, 2), std::pair(1, 3), std::pair(4, 7)));
  EXPECT_THAT([&] { pairs_in("0 1\n2 3 0\n"); }, ThrowsMessage<UsageError>(HasSubstr("line 2 of")));
  EXPECT_THAT([&] { pairs_in("0 0\n"); }, ThrowsMessage<UsageError>(HasSubstr("two nodes of one rail")));
  EXPECT_THAT([&] { pairs_in("# none\n"); }, ThrowsMessage<UsageError>(HasSubstr("no pairs")));
}

TEST(Patterns, APermutationGivesEachRankOneOtherAndFollowsItsSeed) {
  const auto targets = [](const char* pattern, int64_t seed, int ranks) {
    std::vector<int> list;
    for (const auto& [source, target] : ranks_of_pattern(
             Traffic::permutation, Params({{{"pattern", pattern}, {"pattern_seed", seed}}}), ranks)) {
      EXPECT_NE(source, target);
      list.push_back(target);
    }
    EXPECT_EQ(std::set(list.begin(), list.end()).size(), ranks);
    return list;
  };
  EXPECT_THAT(targets("ring", 1, 4), ElementsAre(1, 2, 3, 0));
  EXPECT_THAT(targets("bisection", 1, 4), ElementsAre(2, 3, 0, 1));
  EXPECT_THROW(targets("bisection", 1, 5), Unsupported);
  EXPECT_EQ(targets("random", 1, 20), targets("random", 1, 20));
  EXPECT_NE(targets("random", 1, 20), targets("random", 2, 20));
}

TEST(Patterns, TheFiguresLeaveTheProbeOutOfTheLoad) {
  const auto flow = [](double rate) {
    return Tally{.metrics = {{"ops_per_second", rate}, {"bits_per_second", 8 * rate}}};
  };
  Measurement measurement{
      .repetition = {.flows = {flow(1),
                               flow(3),
                               {.metrics = {{"latency_p50_ns", 5},
                                            {"latency_p99_ns", std::nullopt},
                                            {"latency_max_ns", 9}}}}},
      .counters = {{.hw_counters = {{"np_cnp_sent", 2}, {"roce_adp_retrans", 4}, {"rx_write_requests", 99}}},
                   {.hw_counters = {{"rp_cnp_handled", 1}}}}};
  add_pattern_figures(measurement,
                      {.groups = {{}, {.role = FlowRole::probe}}, .flows = {{}, {}, {.group = 1}}});
  const Metrics expected = {{"slowest_flow_bits_per_second", 8}, {"fairness_ratio", 0.8},
                            {"probe_latency_p50_ns", 5},         {"probe_latency_p99_ns", std::nullopt},
                            {"probe_latency_max_ns", 9},         {"congestion_count", 3},
                            {"retransmission_count", 4}};
  EXPECT_EQ(measurement.repetition.total.metrics, expected);
}

}  // namespace
}  // namespace rdmabench::fleet
