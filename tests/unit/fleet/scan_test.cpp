#include <gmock/gmock.h>

#include "tests/unit/fleet/made_up_cluster.hpp"

namespace rdmabench::fleet {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::set<size_t> suspects_of(const MadeUpFleet& fleet, const ScanOptions& options = {}) {
  Scan scan = scan_of(fleet, options);
  feed(scan, fleet, options.seed);
  return guilty_in(scan.judge());
}

TEST(Outliers, TheSlowAreFoundAndTheirPartnersAreNotBlamed) {
  std::mt19937_64 random(3);
  int with_false_suspects = 0;
  for (int trial = 0; trial < 40; ++trial) {
    MadeUpFleet fleet{.hosts = 256};
    fleet.plant_slow_nodes(random);
    std::set<size_t> guilty = suspects_of(fleet, {.seed = random()});
    for (const auto& [node, speed] : fleet.speeds) EXPECT_EQ(guilty.erase(node), 1);
    with_false_suspects += guilty.empty() ? 0 : 1;
  }
  EXPECT_LE(with_false_suspects, 1);
}

TEST(Outliers, EightNodesAreEnoughWithAnyNumberOfPartners) {
  for (const size_t partners : {size_t{2}, size_t{3}, all_partners}) {
    for (uint64_t seed = 0; seed < 20; ++seed) {
      EXPECT_THAT(suspects_of({.speeds = {{seed % 8, 0.7}}}, {.partners = partners, .seed = seed}),
                  ElementsAre(seed % 8));
      EXPECT_THAT(suspects_of({}, {.partners = partners, .seed = seed}), IsEmpty());
    }
  }
}

TEST(Outliers, TwoBadNodesOfEightDoNotHideEachOther) {
  for (uint64_t seed = 0; seed < 20; ++seed)
    EXPECT_THAT(suspects_of({.speeds = {{1, 0.6}, {2, 0.6}}}, {.seed = seed}), ElementsAre(1, 2)) << seed;
}

TEST(Outliers, WithOnePartnerBothLookSlowUntilNewPartnersTellThemApart) {
  EXPECT_THAT(suspects_of({.hosts = 32, .speeds = {{5, 0.7}}}, {.partners = 1}), ElementsAre(5));
}

TEST(Outliers, ANodeWhosePartnersWereAllBadIsCleared) {
  const std::vector<Pair> star = {{0, 1}, {0, 2},   {0, 3},   {4, 5},  {6, 7},
                                  {8, 9}, {10, 11}, {12, 13}, {14, 15}};
  EXPECT_THAT(suspects_of({.hosts = 16, .speeds = {{1, 0.5}, {2, 0.5}, {3, 0.5}}}, {.pairs = star}),
              ElementsAre(1, 2, 3));
}

TEST(Outliers, WithNoSpreadTheMarginDecides) {
  EXPECT_THAT(suspects_of({.noise = 0, .speeds = {{1, 0.96}, {2, 0.94}}}), ElementsAre(2));
  EXPECT_THAT(suspects_of({.noise = 0, .speeds = {{2, 0.94}}}, {.margin = 0.1}), IsEmpty());
}

TEST(Outliers, ASlowPathMakesNoSuspect) {
  const MadeUpFleet fleet{.noise = 0.005, .slow_paths = {{2, 6}}};
  Scan scan = scan_of(fleet, {.partners = all_partners});
  feed(scan, fleet, 1);
  const Judgement judgement = scan.judge();
  EXPECT_THAT(judgement.confirmed, IsEmpty());
  ASSERT_EQ(judgement.bad_paths.size(), 2);
  const Pair& pair = scan.readings().all[judgement.bad_paths[0].subject].pair;
  EXPECT_EQ((std::set{pair.first, pair.second}), (std::set<size_t>{2, 6}));
}

TEST(Outliers, ASlowerModelIsHeldToItsOwnStandard) {
  MadeUpFleet fleet{.hosts = 24, .noise = 0.005};
  fleet.alter = [](int host, PortSurvey& port) {
    port.info.kind = "hardware";
    port.info.board = host < 8 ? "old" : "new";
  };
  for (size_t node = 0; node < 8; ++node) fleet.speeds[node] = node == 3 ? 0.2 : 0.5;
  EXPECT_THAT(suspects_of(fleet), ElementsAre(3));
}

TEST(Outliers, ANodeThatFailsWithAllIsASuspectHoweverFewThereAre) {
  EXPECT_THAT(suspects_of({.hosts = 3, .broken = {1}}), ElementsAre(1));
  EXPECT_THAT(suspects_of({.hosts = 2, .broken = {1}}), IsEmpty());
}

TEST(Outliers, OnlyTheNamedAreJudgedAndFewOthersAreTroubled) {
  const MadeUpFleet fleet{.hosts = 200, .speeds = {{7, 0.7}, {9, 0.7}}};
  Scan scan = scan_of(fleet, {.only = {7, 8}});
  feed(scan, fleet, 1);
  EXPECT_THAT(guilty_in(scan.judge()), ElementsAre(7));
  EXPECT_LT(scan.readings().all.size(), 40);
  EXPECT_THAT(suspects_of({.speeds = {{3, 0.7}}}, {.only = {3}}), ElementsAre(3));
}

}  // namespace
}  // namespace rdmabench::fleet
