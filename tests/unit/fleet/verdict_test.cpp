#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "tests/unit/fleet/made_up_cluster.hpp"

namespace rdmabench::fleet {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

void as_software(int /*host*/, PortSurvey& port) {
  port.info.kind = "software";
}

ScanOptions limited(const std::vector<std::string>& limits) {
  ScanOptions options;
  for (const std::string& limit : limits) options.limits.push_back(parse_limit(limit));
  return options;
}

TEST(Verdict, ARailAtHalfSpeedIsBadAndOnlyANodeThatIsSlowerStillIsASuspect) {
  for (const int hosts : {2, 8}) {
    MadeUpFleet fleet{.hosts = hosts, .nics = 2};
    for (int host = 0; host < hosts; ++host) fleet.rates[2 * host + 1] = host == 5 ? 0.2 : 0.5;
    const FleetFindings found = judge_made_up(fleet);
    EXPECT_EQ(found.verdict, Verdict::bad);
    ASSERT_THAT(found.bad_rails, SizeIs(1));
    EXPECT_EQ(found.bad_rails[0].rail, "nic1");
    EXPECT_EQ(found.host_list, hosts == 2 ? "" : "node0005");
    EXPECT_EQ(found.nodes[1].verdict, "impaired");
  }
}

TEST(Verdict, HalfOfTheNodesSlowAreAllNamedEvenWithNoLinkToGoBy) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const MadeUpFleet fleet{.rates = {{0, 0.5}, {1, 0.5}, {2, 0.5}, {3, 0.2}}, .alter = as_software};
    EXPECT_EQ(judge_made_up(fleet, {.seed = seed}).host_list, "node[0000-0003]") << seed;
  }
}

TEST(Verdict, ASmallFleetIsJudgedOnlyByItsLinkOrALimit) {
  EXPECT_EQ(judge_made_up({.hosts = 4}).verdict, Verdict::good);
  EXPECT_EQ(judge_made_up({.hosts = 3, .rates = {{1, 0.7}}}).host_list, "node0001");
  // Two hosts have no latency to compare, however many rails they have.
  const MadeUpFleet two{.hosts = 2, .nics = 8, .noise = 0};
  EXPECT_THAT(judge_made_up(two).notes, ElementsAre(HasSubstr("with --limit 'p50 <= TIME'.")));
  EXPECT_EQ(judge_made_up(two, limited({"p50 <= 2.1us"})).verdict, Verdict::good);
  EXPECT_EQ(judge_made_up(two, limited({"p50 <= 1.9us"})).verdict, Verdict::bad);

  const MadeUpFleet soft{.hosts = 7, .noise = 0, .rates = {{1, 0.1}}, .alter = as_software};
  const FleetFindings found = judge_made_up(soft);
  EXPECT_EQ(found.verdict, Verdict::inconclusive);
  EXPECT_THAT(found.notes, ElementsAre(HasSubstr("look slower than the best: node0001/nic0.")));
  EXPECT_EQ(judge_made_up(soft, limited({"bandwidth >= 50Gb/s"})).host_list, "node0001");
}

TEST(Verdict, AFleetWithNoLineRateIsNotCalledGoodWithoutALimit) {
  const MadeUpFleet fleet{.hosts = 16, .alter = as_software};
  EXPECT_THAT(judge_made_up(fleet).notes, ElementsAre(HasSubstr("no line rate")));
  EXPECT_EQ(judge_made_up(fleet, limited({"bandwidth >= 80Gb/s"})).verdict, Verdict::good);
  const auto check = [&](const char* limit) {
    check_limits(fleet.nodes(), scan_of(fleet).quantities(), {parse_limit(limit)});
  };
  for (const char* limit :
       {"bandwidth >= 80% of line rate", "bandwidth <= 1Gb/s", "p99 <= 1us", "p50 >= 1us"})
    EXPECT_THROW(check(limit), UsageError) << limit;
}

TEST(Verdict, ACardIsExcusedForItsOwnPcieLinkButNotForOneThatTrainedNarrow) {
  const auto with_lanes = [](uint64_t most) {
    MadeUpFleet fleet;
    for (size_t node = 0; node < 8; ++node) fleet.rates[node] = 0.54;
    fleet.alter = [most](int, PortSurvey& port) { port.info.pcie = {"", "8.0 GT/s", 8, "8.0 GT/s", most}; };
    return fleet;
  };
  EXPECT_EQ(judge_made_up(with_lanes(8)).verdict, Verdict::good);
  EXPECT_THAT(judge_made_up(with_lanes(16)).shortfalls, SizeIs(1));
  EXPECT_EQ(judge_made_up(with_lanes(16), limited({"bandwidth >= 45% of line rate"})).verdict, Verdict::good);
}

TEST(Verdict, LinksThatCameUpSlowAreNoModelOfTheirOwn) {
  MadeUpFleet fleet{.hosts = 20};
  for (size_t node = 0; node < 12; ++node) fleet.rates[node] = 0.5;
  fleet.alter = [](int host, PortSurvey& port) { port.info.link.bits_per_second = host < 12 ? 50e9 : 100e9; };
  EXPECT_EQ(judge_made_up(fleet).host_list, "node[0000-0011]");
}

TEST(Verdict, PathsThroughMoreSwitchesMakeNoSuspect) {
  for (const int hosts_per_switch : {2, 4, 16, 32}) {
    for (uint64_t seed = 0; seed < 5; ++seed) {
      const FleetFindings found =
          judge_made_up({.hosts = 64, .noise = 0.01, .hosts_per_switch = hosts_per_switch}, {.seed = seed});
      EXPECT_EQ(found.verdict, Verdict::good) << hosts_per_switch << " to a switch, seed " << seed;
    }
  }
}

TEST(Verdict, AFewHostsUnderAnotherSwitchAreNotAccused) {
  for (uint64_t seed = 0; seed < 10; ++seed)
    EXPECT_EQ(judge_made_up({.hosts = 19, .noise = 0.005, .hosts_per_switch = 16}, {.seed = seed}).host_list,
              "");
}

TEST(Verdict, ManyNodesWithALittleMoreLatencyAreInDoubtAndWithMuchMoreAreSuspects) {
  const auto with_delay = [](double factor) {
    return judge_made_up({.noise = 0.005, .delays = {{0, factor}, {1, factor}, {2, factor}, {3, factor}}});
  };
  EXPECT_EQ(with_delay(1.2).verdict, Verdict::inconclusive);
  EXPECT_EQ(with_delay(2).host_list, "node[0000-0003]");
}

TEST(Verdict, NoiseThatCouldHideASlowNodeIsNoPass) {
  EXPECT_THAT(judge_made_up({.hosts = 32, .noise = 0.15}).notes, Contains(HasSubstr("varies so much")));
}

TEST(Verdict, ABadPathIsAFaultOfNeitherEnd) {
  for (const MadeUpFleet& fleet :
       {MadeUpFleet{.hosts = 4, .slow_paths = {{1, 2}}}, {.hosts = 4, .dead_paths = {{1, 2}}}}) {
    const FleetFindings found = judge_made_up(fleet);
    EXPECT_EQ(found.verdict, Verdict::bad);
    EXPECT_THAT(found.bad_paths, testing::Not(IsEmpty()));
    EXPECT_EQ(found.host_list, "");
  }
}

TEST(Verdict, DamageBetweenTwoHostsIsAFaultThatCannotBeTraced) {
  const FleetFindings found = judge_made_up({.hosts = 2, .damage = {{0, 0.01}}});
  EXPECT_EQ(found.host_list, "");
  EXPECT_THAT(found.faults, ElementsAre(HasSubstr("Data was damaged between node0000/nic0, node0001/nic0")));
}

TEST(Verdict, DamageThatMostChecksMissIsStillTraced) {
  for (uint64_t seed = 0; seed < 20; ++seed)
    EXPECT_EQ(judge_made_up({.damage = {{2, 0.002}}}, {.seed = seed}).host_list, "node0002") << seed;
}

TEST(Verdict, AHostWithFewerPortsIsNoPass) {
  MadeUpFleet fleet{.hosts = 10, .nics = 2};
  fleet.alter = [](int host, PortSurvey& port) {
    if (host < 6 && port.info.name == "nic1") port.problem = "it is down";
  };
  const FleetFindings found = judge_made_up(fleet);
  EXPECT_EQ(found.verdict, Verdict::inconclusive);
  EXPECT_THAT(found.notes, ElementsAre(HasSubstr("node[0000-0005]. They may have lost a NIC")));
}

TEST(Rails, AreFoundWhateverTheNicsAreCalled) {
  using enum Addresses;
  for (const Addresses addresses : {none, one_subnet, subnet_per_rail, subnet_per_switch, routed}) {
    for (const NicNames names : {NicNames::same, NicNames::swapped, NicNames::unlike}) {
      SCOPED_TRACE(testing::Message() << static_cast<int>(addresses) << ", " << static_cast<int>(names));
      MadeUpFleet fleet{.hosts = 20, .nics = 4, .noise = 0, .alter = wired(4, names, addresses)};
      const FleetFindings found = judge_made_up(fleet);
      EXPECT_EQ(found.verdict, Verdict::good) << fmt::to_string(fmt::join(found.notes, "\n"));
      std::set<std::string> rails;
      for (const NodeStanding& node : found.nodes) rails.insert(node.rail);
      EXPECT_THAT(rails, SizeIs(4));
      fleet.broken = {5, 42};
      EXPECT_EQ(judge_made_up(fleet).host_list, "node[0001,0010]");
    }
  }
}

TEST(Rails, APortThatIsUnusedOnEveryHostIsNoSuspectUnderAnyName) {
  for (const NicNames names : {NicNames::swapped, NicNames::unlike}) {
    MadeUpFleet fleet{.nics = 2};
    fleet.alter = [names](int host, PortSurvey& port) {
      if (port.info.name == "nic1") port.problem = "it is down";
      wired(2, names, Addresses::subnet_per_rail)(host, port);
    };
    EXPECT_EQ(judge_made_up(fleet).verdict, Verdict::good);
  }
}

TEST(Rails, APortWithNobodyToReachIsNotAccused) {
  MadeUpFleet fleet{.nics = 2};
  fleet.alter = [](int host, PortSurvey& port) {
    port.manages_nvswitches = host > 0 && port.info.name == "nic1";
  };
  const FleetFindings found = judge_made_up(fleet);
  EXPECT_EQ(found.verdict, Verdict::inconclusive);
  EXPECT_THAT(found.notes, Contains(HasSubstr("No other host has a port on the rail of node0000/nic1")));
}

TEST(Rails, ARailThatHasFallenInTwoIsNoPass) {
  MadeUpFleet fleet{.hosts = 12, .nics = 2};
  for (size_t near = 0; near < 12; near += 2) {
    for (size_t far = 12; far < 24; far += 2) fleet.dead_paths.emplace(near, far);
  }
  const FleetFindings found = judge_made_up(fleet);
  EXPECT_EQ(found.verdict, Verdict::inconclusive);
  EXPECT_THAT(found.notes, ElementsAre(HasSubstr("rails nic0 and nic0#2")));
}

}  // namespace
}  // namespace rdmabench::fleet
