#include "tools/compare/history.hpp"

#include <fmt/format.h>

#include "tests/unit/compare/sides.hpp"

namespace rdmabench::gate {
namespace {

// "steady" moves by 0.5% from night to night, and "restless" by 4%.
Launch night(int day, double steady_factor = 1, double restless_factor = 1) {
  const double sign = day % 2 == 0 ? 1 : -1;
  Result result = result_of({rate_point("steady", steady(1e6 * steady_factor * (1 + 0.005 * sign))),
                             rate_point("restless", steady(1e6 * restless_factor * (1 + 0.04 * sign)))});
  result.started_at = fmt::format("2026-{:02}-{:02}T02:00:00Z", 1 + day / 28, 1 + day % 28);
  return {fmt::format("night-{}.json", day), result};
}

std::vector<Launch> nights(int count) {
  std::vector<Launch> all;
  for (int day = count - 1; day >= 0; --day) all.push_back(night(day));
  return all;
}

Comparison against(std::vector<Launch> earlier, const Launch& candidate) {
  std::vector<std::string> remarks;
  const Side baseline(recall_history(std::move(earlier), candidate, {}, remarks));
  Comparison comparison = compare(baseline, Side({candidate}), {});
  comparison.remarks = remarks;
  return comparison;
}

Verdict verdict_of(const Comparison& comparison, const std::string& point) {
  return std::ranges::find(comparison.rows, point, &Row::point)->verdict;
}

TEST(History, HoldsEachPointToItsOwnSpread) {
  const Comparison comparison = against(nights(20), night(20, 0.92, 0.9));
  EXPECT_EQ(verdict_of(comparison, "steady"), Verdict::regressed);
  EXPECT_EQ(verdict_of(comparison, "restless"), Verdict::inconclusive);
  EXPECT_EQ(verdict_of(against(nights(20), night(20, 1, 0.7)), "restless"), Verdict::regressed);
  EXPECT_EQ(comparison.replication(), Replication::file);
}

TEST(History, NeedsOnlyOneRepetitionOfTheNewResult) {
  for (const auto& [factor, verdict] : {std::pair(1.0, Verdict::pass), std::pair(0.9, Verdict::regressed)}) {
    Launch tonight = night(20, factor);
    tonight.result.points[0].repetitions.resize(1);
    EXPECT_EQ(verdict_of(against(nights(20), tonight), "steady"), verdict);
  }
}

TEST(History, IsNotWidenedByOneBadNight) {
  std::vector<Launch> earlier = nights(20);
  earlier[7] = night(12, 0.5);
  EXPECT_EQ(verdict_of(against(earlier, night(20)), "steady"), Verdict::pass);
  EXPECT_EQ(against(earlier, night(20, 0.92)).rows[0].baseline_set_aside.files, 1);
  EXPECT_EQ(against(earlier, night(20, 0.92)).outcome(), Outcome::regressed);
}

TEST(History, TakesTheLatestResultsThatAreComparable) {
  std::vector<Launch> earlier = nights(50);
  earlier[2].result.hosts[1].hostname = "another";
  earlier[5].result.hosts[1].kernel = "6.12";
  earlier[3].result.complete = false;
  earlier[4].result.sections["suite"] = R"({"name": "quick"})";
  const Comparison comparison = against(earlier, {"tonight.json", night(48).result});
  EXPECT_THAT(comparison.problems, IsEmpty());
  EXPECT_EQ(comparison.baseline->files.back(), "night-48.json");
  EXPECT_THAT(
      comparison.remarks,
      ElementsAre(
          "The baseline is 30 of the 50 results; left out: 1 later than the candidate, 1 incomplete, "
          "1 of another suite, 1 of other hosts or ports, 1 not comparable with the candidate, 15 older."));
}

TEST(History, HoldsNewFirmwareToTheOldForFiveNights) {
  const auto flashed = [](int day) {
    Launch launch = night(day, 0.9);
    launch.result.hosts[0].devices[0].firmware = "2.0";
    return launch;
  };
  std::vector<Launch> earlier = nights(10);
  for (int day = 10; day < 16; ++day) {
    const Comparison comparison = against(earlier, flashed(day));
    EXPECT_EQ(verdict_of(comparison, "steady"), day < 15 ? Verdict::regressed : Verdict::pass) << day;
    EXPECT_EQ(comparison.baseline->files.size(), day < 15 ? 10 : 5);
    earlier.push_back(flashed(day));
  }
}

TEST(History, RefusesAnotherKernelForFiveNights) {
  std::vector<Launch> earlier = nights(10);
  for (int day = 10; day < 16; ++day) {
    Launch tonight = night(day);
    tonight.result.hosts[0].kernel = "6.12";
    EXPECT_EQ(against(earlier, tonight).problems.size(), day < 15 ? 1 : 0) << day;
    earlier.push_back(tonight);
  }
}

TEST(History, GoesOnWithoutANightThatLacksAFigure) {
  std::vector<Launch> earlier = nights(8);
  earlier[3].result.points[0].repetitions[0].total.metrics["ops_per_second"].reset();
  const Comparison comparison = against(earlier, night(8, 0.8));
  EXPECT_EQ(verdict_of(comparison, "steady"), Verdict::regressed);
  EXPECT_EQ(comparison.rows[0].baseline_replicates, 7);
}

TEST(History, ForgetsAPointOnlyLongAfterItLeftThePlan) {
  std::vector<Launch> earlier = nights(10);
  for (int day = 10; day < 16; ++day) {
    Launch tonight = night(day);
    tonight.result.points.pop_back();
    EXPECT_EQ(against(earlier, tonight).outcome(), day < 15 ? Outcome::invalid : Outcome::pass) << day;
    earlier.push_back(tonight);
  }
}

}  // namespace
}  // namespace rdmabench::gate
