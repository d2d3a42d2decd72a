// The order of a run, its length, its progress, and taking it up again.

#include <gmock/gmock.h>

#include <set>

#include "common/error.hpp"
#include "tests/unit/report/made_up_results.hpp"
#include "tests/unit/sweep/planned_suite.hpp"
#include "tools/console/console.hpp"
#include "tools/console/progress_bar.hpp"
#include "tools/sweep/dry_run.hpp"
#include "tools/sweep/record.hpp"
#include "tools/sweep/resume.hpp"
#include "tools/sweep/schedule.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<size_t> order_of(const std::vector<int>& repetitions, bool shuffled, uint64_t seed) {
  std::vector<size_t> order;
  std::vector<int> seen(repetitions.size());
  std::set<uint64_t> seeds;
  for_each_turn(repetitions, shuffled, seed, [&](const Turn& turn) {
    order.push_back(turn.position);
    EXPECT_EQ(turn.repetition, seen[turn.position]++);
    EXPECT_TRUE(seeds.insert(turn.seed).second);
  });
  EXPECT_EQ(seen, repetitions);
  return order;
}

TEST(Schedule, UnshuffledItGoesPointByPoint) {
  EXPECT_THAT(order_of({2, 1, 3}, false, 1), ElementsAre(0, 0, 1, 2, 2, 2));
}

// A change here reorders what remains of every interrupted run.
TEST(Schedule, ASeedGivesOneOrderForEver) {
  EXPECT_THAT(order_of({3, 3, 3, 3}, true, 1), ElementsAre(1, 2, 3, 0, 0, 2, 1, 3, 2, 1, 3, 0));
  EXPECT_NE(order_of({3, 3, 3, 3}, true, 1), order_of({3, 3, 3, 3}, true, 2));
}

TEST(Schedule, EachRoundHasEveryPointOnceAndAnyPointAnywhere) {
  constexpr size_t points = 4;
  const auto order = order_of(std::vector(points, 4000), true, 7);
  std::array<std::array<int, points>, points> times_at{};
  for (size_t start = 0; start < order.size(); start += points) {
    EXPECT_EQ(std::set(&order[start], &order[start] + points).size(), points);
    for (size_t place = 0; place < points; ++place) ++times_at[order[start + place]][place];
  }
  for (const auto& times : times_at) {
    for (const int count : times) EXPECT_NEAR(count, 1000, 120);
  }
}

TEST(Schedule, APointWithFewRepetitionsIsSpreadOverTheRun) {
  const auto order = order_of({100, 4}, true, 3);
  for (size_t quarter = 0; quarter < 4; ++quarter)
    EXPECT_EQ(std::count(&order[26 * quarter], &order[26 * quarter] + 26, 1), 1) << quarter;
}

PointResult point_lasting(int size, const std::string& length, int64_t amount) {
  PointResult point = planned_point("bandwidth", {{"size", size}});
  point.params.items.insert(point.params.items.end(), {{length, amount}, {"warmup_ns", 200'000'000}});
  return point;
}

TEST(Forecast, CountsOnlyTheRepetitionsToCome) {
  const PointResult timed = point_lasting(8, "duration_ns", 1'000'000'000);
  const Forecast forecast =
      forecast_run(header_with("hardware"),
                   {timed, with_rates(timed, {1, 1}), with_rates(timed, {1, 1, 1}),
                    with_outcome(timed, Status::skipped, "no"), with_outcome(timed, Status::failed, "no")});
  EXPECT_NEAR(forecast.seconds, 4 * 1.2, 0.1);
  EXPECT_EQ(describe_forecast(forecast), "2 points, 4 repetitions, about 5 s");
}

TEST(Forecast, IterationsAreAGuessFromTheLinkRate) {
  Result header = header_with("hardware");
  header.hosts[0].devices[0].link.bits_per_second = 8e9;
  const Forecast forecast = forecast_run(header, {point_lasting(1'000'000, "iterations", 10'000)});
  EXPECT_NEAR(forecast.seconds, 3 * 10.2, 0.1);
  EXPECT_THAT(describe_forecast(forecast), HasSubstr("very roughly 31 s"));
}

std::string printed_by(const std::function<void(std::FILE*)>& print) {
  std::FILE* file = std::tmpfile();
  print(file);
  std::string text(std::ftell(file), ' ');
  EXPECT_EQ(std::fseek(file, 0, SEEK_SET), 0);
  EXPECT_EQ(std::fread(text.data(), 1, text.size(), file), text.size());
  std::fclose(file);
  return text;
}

TEST(Progress, ALogGetsALineForEachTenthAndEachMinute) {
  const auto log_of = [](Duration each) {
    return printed_by([&](std::FILE* file) {
      Deadline now;
      ProgressBar bar(file, 100, [&] { return now; });
      for (int repetition = 0; repetition < 100; ++repetition) {
        now += each;
        bar.count_repetition();
        bar.log();
      }
    });
  };
  EXPECT_THAT(log_of(1s), testing::StartsWith("progress: 10% (10 of 100 repetitions), 1 min 30 s left\n"));
  EXPECT_EQ(std::ranges::count(log_of(1s), '\n'), 9);
  EXPECT_EQ(std::ranges::count(log_of(30s), '\n'), 49);
  EXPECT_EQ(log_of(1ms), "");
}

TEST(Progress, ShuffledRowsComeAtTheEndInOrderButAFailureAtOnce) {
  const auto point = [](const char* benchmark, int size) {
    return planned_point(benchmark, {{"size", size}});
  };
  Result result = header_with("hardware");
  result.points = {with_rates(point("bandwidth", 1), {1, 1, 1}), with_rates(point("bandwidth", 2), {2, 2}),
                   with_outcome(point("bandwidth", 3), Status::skipped, "cannot"),
                   with_outcome(point("postlist", 4), Status::failed, "broke")};
  result.points[1].warnings = {unfinished_warning};
  const std::string text = printed_by([&](std::FILE* file) {
    const auto reporter = make_console_reporter(file, file, Rows::at_the_end);
    reporter->begin_run(
        result, {point("bandwidth", 1), point("bandwidth", 2), result.points[2], point("postlist", 4)});
    reporter->end_point(result.points[3]);
    reporter->end_point(result.points[0]);
    reporter->end_run(result);
  });
  EXPECT_THAT(text, ContainsRegex("size:4 FAILED: broke\n+bandwidth: .*1.00 ops/s.*2.00 ops/s[^\n]*\n"
                                  "The run ended early: 1 point has only 2 repetitions.\n\n"
                                  "Skipped 1 point: cannot.*\npostlist: .*FAILED: broke\n\n"
                                  "1 ok, 1 skipped, 1 failed, 1 unfinished\n"));
}

// A run of three points, of which the second has one repetition.
class Resuming : public testing::Test {
 protected:
  static SweepPlan plan_with(const Overrides& overrides) {
    return plan_of(R"({"settings": {"repetitions": 3}, "benchmarks": [
        {"benchmark": "latency", "axes": {"op": "read", "transport": "rc", "size": [1, 2, 3]}}]})",
                   overrides);
  }

  static std::vector<PointResult> prepared_for(const SweepPlan& plan) {
    std::vector<PointResult> points;
    points.reserve(plan.points.size());
    for (const PlannedPoint& planned : plan.points)
      points.push_back({.name = planned.point.name, .params = {{{"depth", 16}, {"repetitions", 3}}}});
    return points;
  }

  BegunPoints resume() const {
    Result earlier = header_with("hardware");
    earlier.sections[plan_section] = record_plan(plan_with({}));
    PointResult& point = earlier.points.emplace_back(with_rates(prepared_for(plan_with({}))[1], {5}));
    point.params.items[1].second = 1;
    point.warnings = {"noisy", unfinished_warning};
    return take_up(earlier, set_up, plan, prepared);
  }

  void expect_refusal(const std::string& difference) const {
    EXPECT_THAT([&] { resume(); }, ThrowsMessage<UsageError>(HasSubstr(difference)));
  }

  Result set_up = header_with("hardware");
  SweepPlan plan = plan_with({});
  std::vector<PointResult> prepared = prepared_for(plan);
};

TEST_F(Resuming, AnUnfinishedPointIsOpenAgainWhateverTheClockCosts) {
  set_up.hosts[0].clock.cost_ns = 99;
  set_up.hosts[0].command_line = {"--resume"};
  set_up.hosts[1].devices[0].choices = {"as asked"};
  const BegunPoints points = resume();
  ASSERT_EQ(points.size(), 1);
  EXPECT_FALSE(points.at(1).has_ended);
  EXPECT_EQ(repetitions_to_come(points.at(1).point), 2);
  EXPECT_THAT(points.at(1).point.warnings, ElementsAre("noisy"));
}

TEST(SetUp, IsTheSameThoughCountersRiseOrMoreFactsAreKnown) {
  Result earlier = header_with("hardware");
  Result now = earlier;
  now.hosts[0].rdma_core = "44.0";
  DeviceInfo& device = now.hosts[0].devices[0];
  device.counters_before = {{{"np_cnp_sent", 7}}};
  device.guid = "0200:0000:0000:0001";
  device.pci_id = "15b3:101b";
  device.part_number = device.product = device.chip = "read by root";
  EXPECT_THAT(set_up_differences(earlier, now), testing::IsEmpty());
  earlier.hosts[0].rdma_core = "39.0";
  earlier.hosts[0].devices[0].guid = "0200:0000:0000:0002";
  EXPECT_THAT(set_up_differences(earlier, now),
              ElementsAre(HasSubstr("rdma_core was"), HasSubstr("guid was")));
}

TEST_F(Resuming, AChangeOfSetUpIsNamed) {
  const auto expect_named = [&](const std::string& difference) {
    expect_refusal(difference);
    set_up = header_with("hardware");
  };
  set_up.hosts[1].devices[0].firmware = "2.0";
  expect_named("rank 1's device firmware was not set and is now \"2.0\"");
  set_up.hosts[0].devices[0].mtu = 1024;
  expect_named("rank 0's device MTU was not set and is now 1024");
  set_up.hosts[0].devices[0].link.lanes = 2;
  expect_named("device link lanes");
  set_up.hosts[0].devices[0].pcie = PcieInfo{.width = 8};
  expect_named("device pcie");
  set_up.hosts[1].hostname = "host-c";
  expect_named("rank 1's hostname was \"host-a\" and is now \"host-c\"");
  set_up.hosts[0].environment = {{"MLX5_SHUT_UP_BF", "1"}};
  expect_named("environment MLX5_SHUT_UP_BF");
  set_up.hosts.pop_back();
  expect_named("the number of ranks was 2 and is now 1");

  prepared[1].params.items[0].second = 8;
  expect_refusal("size:2, depth was 16 and is now 8");
  prepared[1] = with_outcome(prepared[1], Status::skipped, "no memory");
  expect_refusal("size:2 can no longer run (no memory)");
}

TEST_F(Resuming, AChangeOfPlanIsNamed) {
  const std::vector<std::pair<Overrides, std::string>> changes = {
      {{.sweeps = {{"size", "1,2"}}}, "size:3 is no longer planned"},
      {{.sweeps = {{"size", "1..5+1"}}}, "size:4 and 1 more are new"},
      {{.sweeps = {{"size", "1,3,2"}}}, "size:2 has another place"},
      {{.settings = {.repetitions = 4}}, "repetitions was 3 and is now 4"},
      {{.settings = {.iterations = 9}}, "iterations was not set and is now 9"},
      {{.shuffle = false}, "shuffling was true and is now false"},
      {{.ends = {.cpus = {1}}}, "cpus was [] and is now [1]"},
  };
  for (const auto& [overrides, difference] : changes) {
    plan = plan_with(overrides);
    prepared = prepared_for(plan);
    expect_refusal(difference);
  }
}

}  // namespace
}  // namespace rdmabench
