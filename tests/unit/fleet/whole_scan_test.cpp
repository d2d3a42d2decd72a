#include <gmock/gmock.h>

#include "common/json.hpp"
#include "common/result_file.hpp"
#include "common/result_reader.hpp"
#include "tests/unit/common/scratch_folder.hpp"
#include "tests/unit/fleet/made_up_cluster.hpp"
#include "tools/compare/comparison.hpp"
#include "tools/suspects/by_node.hpp"

namespace rdmabench::fleet {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class WholeScan : public Files {
 protected:
  void scan(const MadeUpFleet& fleet, const FleetOptions& options = {}) {
    ++scans;
    const FleetOutcome outcome = scan_made_up(fleet, std::to_string(scans), options, scans, &traffic);
    verdict = outcome.verdict;
    found = Json::parse(outcome.result.sections.at("fleet"));
    suspects.clear();
    for (const Json& suspect : Json::parse(outcome.result.sections.at("suspects")))
      suspects.push_back(suspect["node"].get<std::string>() + ' ' +
                         suspect["evidence"][0]["kind"].get<std::string>());
  }

  int scans = 0;
  ControlTraffic traffic;
  Verdict verdict = Verdict::inconclusive;
  Json found;
  std::vector<std::string> suspects;
};

TEST_F(WholeScan, NamesEachKindOfBadNodeAndGoesOn) {
  MadeUpFleet fleet{.hosts = 12, .nics = 2, .speeds = {{3, 0.7}}, .broken = {8}, .dying_after = {{6, 25}}};
  fleet.alter = [](int host, PortSurvey& port) {
    if (host == 10 && port.info.name == "nic0") port.problem = "it is down";
    if (host == 11) port.info.firmware = "0.9";
  };
  scan(fleet);
  EXPECT_THAT(suspects, ElementsAre("node0001/nic1 slow", "node0004/nic0 failing", "node0006/nic0 lost",
                                    "node0006/nic1 lost", "node0010/nic0 unusable"));
  EXPECT_EQ(found["host_list"], "node[0001,0004,0006,0010]");
  EXPECT_EQ(found["differences"], Json::parse(R"([
    {"what": "firmware", "usual": "1.0", "found": "0.9", "where": ["node0011/nic0", "node0011/nic1"]},
    {"what": "port", "usual": "up", "found": "down", "where": ["node0010/nic0"]},
    {"what": "nics", "usual": "2", "found": "1", "where": ["node0010"]}])"));
  for (const Json& node : found["nodes"])
    EXPECT_TRUE(node["partners"] >= 3 || node["host"] == "node0006") << node;
  EXPECT_THAT(found["shortfalls"], IsEmpty());
}

TEST_F(WholeScan, AUniformlyBadFleetFallsShortAndHasNoSuspects) {
  MadeUpFleet fleet;
  for (size_t node = 0; node < 8; ++node) fleet.speeds[node] = 0.5;
  scan(fleet);
  EXPECT_EQ(verdict, Verdict::bad);
  EXPECT_THAT(suspects, IsEmpty());
  EXPECT_THAT(dump(found["shortfalls"]), HasSubstr("47% of their line rate"));
}

TEST_F(WholeScan, ARailOnWhichNoPairWorksIsSetAsideAndItsNodesAreNotBlamed) {
  MadeUpFleet fleet{.hosts = 8, .nics = 2, .noise = 0};
  for (size_t node = 0; node < 16; node += 2) fleet.broken.insert(node);
  EXPECT_EQ(scan_made_up(fleet, "aside").verdict, Verdict::inconclusive);
  fleet.speeds[5] = 0.5;
  scan(fleet);
  EXPECT_THAT(suspects, ElementsAre("node0002/nic1 slow"));
  EXPECT_EQ(found["set_aside"].size(), 8);
  EXPECT_THAT(dump(found["notes"]), HasSubstr("-d '^nic0'"));
}

TEST_F(WholeScan, ARailThatDamagesDataIsAFault) {
  scan({.hosts = 2, .nics = 2, .damage = {{0, 1}}});
  EXPECT_EQ(verdict, Verdict::bad);
  EXPECT_THAT(found["set_aside"], IsEmpty());
}

TEST_F(WholeScan, AFleetInWhichNothingWorksIsAFault) {
  scan({.hosts = 4, .broken = {0, 1, 2, 3}});
  EXPECT_EQ(verdict, Verdict::bad);
  EXPECT_THAT(found["set_aside"], IsEmpty());
}

TEST_F(WholeScan, LeavesOutTheFunctionsThatManageNvswitches) {
  MadeUpFleet fleet{.hosts = 6, .nics = 2, .noise = 0};
  fleet.alter = [](int, PortSurvey& port) {
    port.manages_nvswitches = port.info.name == "nic0";
    if (port.manages_nvswitches) port.problem = "it reaches only this host's NVSwitches";
  };
  scan(fleet);
  EXPECT_EQ(verdict, Verdict::good);
  EXPECT_EQ(found["nodes"].size(), 6);
}

TEST_F(WholeScan, SaysWhenThereAreTooFewNodesOrNics) {
  scan({.hosts = 3});
  EXPECT_EQ(verdict, Verdict::inconclusive);
  EXPECT_THAT(suspects, IsEmpty());
  EXPECT_EQ(found["judged"], false);
  EXPECT_THAT(dump(found["notes"]), HasSubstr("Too few nodes to judge"));
  scan({.hosts = 3}, {.expected_nics = 2});
  EXPECT_EQ(verdict, Verdict::bad);
  EXPECT_THAT(suspects, IsEmpty());
  EXPECT_THAT(dump(found["faults"]), HasSubstr("1 working ports instead of 2: node[0000-0002]"));
}

TEST_F(WholeScan, TracesDamageToTheCommonEnd) {
  scan({.hosts = 5, .damage = {{3, 0.01}}});
  EXPECT_THAT(suspects, ElementsAre("node0003/nic0 damaging"));
}

TEST_F(WholeScan, FindsTheRailsByTrialAndRecordsNoFailureOfIt) {
  const MadeUpFleet fleet{
      .hosts = 6, .nics = 2, .noise = 0, .alter = wired(2, NicNames::swapped, Addresses::none)};
  const FleetOutcome outcome = scan_made_up(fleet, "swapped");
  EXPECT_EQ(outcome.verdict, Verdict::good);
  EXPECT_THAT(outcome.result.points, testing::Each(testing::Field(&PointResult::status, Status::ok)));
}

TEST_F(WholeScan, ControlTrafficGrowsInProportionToTheFleet) {
  scan({.hosts = 8, .noise = 0});
  const ControlTraffic small = std::exchange(traffic, {});
  scan({.hosts = 32, .noise = 0});
  EXPECT_EQ(found["rounds"], 3);
  EXPECT_EQ(traffic.messages, 4 * small.messages);
  EXPECT_LT(traffic.bytes, 4.1 * small.bytes);
}

TEST_F(WholeScan, ComparingNamesTheNodesThatGotWorseAndNotTheirPartners) {
  scan({.hosts = 12, .noise = 0.005});
  MadeUpFleet after{.hosts = 12, .noise = 0.005, .speeds = {{2, 0.5}, {9, 0.8}}, .dying_after = {{5, 0}}};
  after.alter = [](int host, PortSurvey& port) { port.info.link.bits_per_second = host == 2 ? 50e9 : 100e9; };
  scan(after);
  // The figures are made up, so a coarse clock on the testing host must not blur them.
  for (const char* file : {"1", "2"}) {
    Result result = read_result(file);
    result.hosts.front().clock.resolution_ns = 1;
    write_result(file, result);
  }
  std::vector<std::string> notes;
  const auto [baseline, candidate] = gate::read_sides({"1"}, {"2"}, notes);
  const gate::Comparison comparison = gate::compare(gate::Side(baseline), gate::Side(candidate), {});
  EXPECT_EQ(comparison.outcome(), gate::Outcome::regressed);
  EXPECT_EQ(comparison.count(gate::Verdict::pass), 2 * 9);
  EXPECT_EQ(
      comparison.remarks.at(0),
      "Nodes that got worse: node0002/nic0, node0005/nic0, node0009/nic0. Their hosts: node[0002,0005,0009]");
}

}  // namespace
}  // namespace rdmabench::fleet
