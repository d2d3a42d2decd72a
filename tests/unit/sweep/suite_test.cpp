// Reading a suite, and making a plan of it.

#include <gmock/gmock.h>

#include "common/error.hpp"
#include "tests/unit/sweep/planned_suite.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

std::vector<std::string> names_in(const SweepPlan& plan) {
  std::vector<std::string> names;
  names.reserve(plan.points.size());
  for (const PlannedPoint& planned : plan.points) names.push_back(planned.point.name);
  return names;
}

std::string refusal_of(const std::string& text, const Overrides& overrides = {}) {
  try {
    plan_of(text, overrides);
  } catch (const UsageError& error) {
    return error.what();
  }
  return "no refusal";
}

constexpr const char* three_entries = R"({
  "settings": {"repetitions": 7, "duration": "2s", "warmup": 0.25},
  "axes": {"op": "read", "transport": "rc", "posting": "single"},
  "benchmarks": [
    {"benchmark": "latency", "axes": {"size": [8, "1K..2K"]}},
    {"benchmark": "postlist-latency", "axes": {"batch": 4.0}, "settings": {"iterations": 1e3, "verify": false}},
    {"benchmark": "latency", "axes": {"op": "send", "size": 8, "srq": true, "rx-depth": 64}, "settings": {"repetitions": 2}}
  ]})";

TEST(Suite, EntriesInheritWhatTheyDoNotGiveAndEachBenchmarkStaysTogether) {
  const SweepPlan plan = plan_of(three_entries);
  EXPECT_THAT(names_in(plan),
              ElementsAre("latency/op:read/transport:rc/size:8", "latency/op:read/transport:rc/size:1024",
                          "latency/op:read/transport:rc/size:2048",
                          "latency/op:send/transport:rc/size:8/rx_depth:64/srq:on",
                          "postlist-latency/op:read/transport:rc/size:32/posting:single/batch:4"));
  EXPECT_TRUE(plan.shuffled);
  const Settings& shared = *plan.points[0].settings;
  EXPECT_EQ(std::tuple(shared.repetitions, shared.duration, shared.warmup, shared.iterations, shared.verify),
            std::tuple(7, 2s, 250ms, std::nullopt, true));
  EXPECT_EQ(plan.points[3].settings->repetitions, 2);
  const Settings& own = *plan.points[4].settings;
  EXPECT_EQ(std::tuple(own.repetitions, own.iterations, own.verify), std::tuple(7, 1000, false));
}

TEST(Suite, FlagsOverrideTheSuiteAndItsEntries) {
  const SweepPlan plan =
      plan_of(three_entries, {.sweeps = {{"size", "16"}, {"batch", "2"}},
                              .settings = {.duration = 5ms, .repetitions = 3, .verify = true},
                              .shuffle = false,
                              .filter = "-srq"});
  EXPECT_THAT(names_in(plan),
              ElementsAre("latency/op:read/transport:rc/size:16",
                          "postlist-latency/op:read/transport:rc/size:16/posting:single/batch:2"));
  EXPECT_FALSE(plan.shuffled);
  for (const PlannedPoint& planned : plan.points) {
    const Settings& settings = *planned.settings;
    EXPECT_EQ(std::tuple(settings.repetitions, settings.duration, settings.iterations, settings.verify),
              std::tuple(3, 5ms, std::nullopt, true));
  }
  EXPECT_THAT(refusal_of(three_entries, {.sweeps = {{"measure", "rate"}}}),
              HasSubstr("--measure is not an axis of 'my'"));
}

std::string two_entries(const std::string& second) {
  return R"({"axes": {"op": "read", "transport": "rc"}, "benchmarks": [
      {"benchmark": "latency", "axes": {"size": "8,4K"}},
      {"benchmark": "latency", )" +
         second + "}]}";
}

TEST(Suite, NoTwoPointsShareAName) {
  EXPECT_EQ(plan_of(two_entries(R"("axes": {"size": [4096, 16]})")).points.size(), 3);
  EXPECT_THAT(
      refusal_of(two_entries(R"("axes": {"size": 4096}, "settings": {"duration": 1})")),
      StartsWith("my.json, line 3, benchmarks[1]: the point latency/op:read/transport:rc/size:4096 is "
                 "also in my.json, line 2, benchmarks[0]"));
  const SweepPlan merged = plan_of(two_entries(R"("axes": {"size": 16}, "settings": {"duration": 1})"),
                                   {.sweeps = {{"size", "1"}}});
  ASSERT_EQ(merged.points.size(), 1);
  EXPECT_EQ(merged.points[0].settings->duration, 100ms);
  EXPECT_THAT(merged.warnings, ElementsAre(HasSubstr("measured once")));
}

TEST(Suite, AMistakeIsReportedWithItsPlaceAndTheNearestName) {
  struct Mistake {
    std::string text;
    std::string place;
    std::string cause;
  };
  const auto entry = [](const std::string& members) {
    return "\"benchmarks\": [\"inline\", // \"a\": [\n{\"benchmark\": \"latency\", " + members + "}]";
  };
  const std::string list = "\"benchmarks\": [\"latency\"],\n";
  const std::vector<Mistake> mistakes = {
      {"\n\"benchmark\": []", "benchmark", "nearest is 'benchmarks'"},
      {"\"benchmarks\": [\"inline\",\n\"bandwith\"]", "benchmarks[1]", "nearest is 'bandwidth'"},
      {"\"benchmarks\": [\n{\"name\": \"inline\"}]", "benchmarks[0].name", "'benchmark'"},
      {"\"benchmarks\": [\n{}]", "benchmarks[0]", "'benchmark' is missing"},
      {"\n\"benchmarks\": []", "benchmarks", "empty"},
      {entry(R"("axis": {})"), "benchmarks[1].axis", "nearest is 'axes'"},
      {entry(R"("size": 8)"), "benchmarks[1].size", "put it under \"axes\""},
      {entry(R"("axes": {"szie": 8})"), "benchmarks[1].axes.szie", "nearest is 'size'"},
      {entry(R"("axes": {"duration": 8})"), "benchmarks[1].axes.duration", "put it under \"settings\""},
      {entry(R"("axes": {"op": ["read", "send,wirte"]})"), "benchmarks[1].axes.op[1]", "nearest is 'write'"},
      {entry("\"axes\": {\"size\": [8, -1\n]}"), "benchmarks[1].axes.size[1]", "'-1'"},
      {entry(R"("axes": {"size": 1.5})"), "benchmarks[1].axes.size", "whole number"},
      {entry(R"("axes": {"size": [[8]]})"), "benchmarks[1].axes.size[0]", "text or a number"},
      {entry(R"("axes": {"size": []})"), "benchmarks[1].axes.size", "empty"},
      {entry(R"("axes": {"size": 8, "size": 16})"), "benchmarks[1].axes.size", "on line 3 too"},
      {entry(R"("axes": {"rx_depth": 8, "rx-depth": 9})"), "benchmarks[1].axes.rx-depth", "twice"},
      {entry(R"("axes": {"depth": "=postlsit"})"), "benchmarks[1].axes.depth", "nearest is '=postlist'"},
      {entry(R"("axes": {"depth": "=postlist"})"), "benchmarks[1]", "chosen automatically"},
      {entry(R"("axes": {"batch": 2})"), "benchmarks[1].axes.batch", "not an axis of 'latency'"},
      {entry(R"("settings": {"reps": 2})"), "benchmarks[1].settings.reps", "nearest is 'repetitions'"},
      {entry(R"("settings": {"duration": 1, "iterations": 2})"), "benchmarks[1].settings.iterations",
       "not both"},
      {list + R"("settings": {"repetitions": 0})", "settings.repetitions", "from 1 to"},
      {list + R"("settings": {"duration": "soon"})", "settings.duration", "not a time"},
      {list + R"("settings": {"verify": "no"})", "settings.verify", "true or false"},
      {list + R"("settings": {"peer": "b"})", "settings.peer", "as a flag"},
      {list + R"("thresholds": {"latency_p98_ns": "5%"})", "thresholds.latency_p98_ns", "latency_p99_ns"},
      {list + R"("thresholds": {"all": "much"})", "thresholds.all", "5%"},
      {list + R"("thresholds": {"latency_p99_ns": "5%", "p99": "6%"})", "thresholds.p99", "already"},
      {list + R"("limits": [{"require": "p99 is low"}])", "limits[0].require", "not a limit"},
      {list + R"("limits": [{"require": "p99 < 1us", "points": "("}])", "limits[0].points",
       "regular expression"},
      {list + R"("format": "rdmabench-result")", "format", "rdmabench-suite"},
      {list + R"("format_version": 2, "novelty": 1)", "format_version", "newer"},
  };
  for (const auto& [text, place, cause] : mistakes) {
    EXPECT_THAT(refusal_of("{\n" + text + "}"),
                AllOf(StartsWith("my.json, line 3, " + place + ": "), HasSubstr(cause)));
  }
  EXPECT_THAT(refusal_of("[1]"), StartsWith("my.json, line 1: [1] is not allowed here"));
  EXPECT_THAT(refusal_of("{\n\"benchmarks\": [\"inline\",]}"), HasSubstr("line 2"));
}

TEST(Suite, ALimitThatMatchesNoPointIsWarnedOf) {
  const SweepPlan plan = plan_of(R"({"benchmarks": ["latency", "postlist"], "limits": [
      {"require": "p99 < 1us"}, {"require": "p99 < 1us", "points": "^latency/"},
      {"require": "p99 < 1us", "points": "size:4K"}]})",
                                 {.filter = "^postlist"});
  EXPECT_THAT(plan.warnings,
              ElementsAre(StartsWith("my.json, line 3, limits[2]: no point matches 'size:4K'")));
}

TEST(Suite, EveryBuiltInSuiteMakesAPlanWithoutWarnings) {
  ASSERT_GE(builtin_suites().size(), 4);
  for (const auto& [name, text] : builtin_suites()) {
    EXPECT_EQ(load_suite(name).name, name);
    EXPECT_FALSE(all_benchmarks().contains(name)) << "a benchmark hides the suite " << name;
    EXPECT_THAT(plan_of(text).warnings, ElementsAre()) << name;
  }
}

}  // namespace
}  // namespace rdmabench
