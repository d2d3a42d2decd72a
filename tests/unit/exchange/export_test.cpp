#include "tools/export/export.hpp"

#include <gmock/gmock.h>

#include "common/json.hpp"
#include "common/metrics.hpp"
#include "common/text.hpp"
#include "tests/unit/report/made_up_results.hpp"

namespace rdmabench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

ExportedFile three_points(const std::string& name) {
  Result result = header_with("simulated");
  result.points = {with_rates(planned_point("rate", {{"size", 125}}), {1e6, 3e6}),
                   with_latencies(planned_point("latency", {{"status", "odd"}}), {200}, 50),
                   with_outcome(with_rates(planned_point("broken", {}), {7}), Status::failed, "broke")};
  return {name, result};
}

// For a table without quotes.
std::vector<std::string> column_of(const std::string& csv, const std::string& name) {
  const auto lines = split(trim(csv), '\n');
  const auto header = split(lines[0], ',');
  const size_t place = std::ranges::find(header, name) - header.begin();
  std::vector<std::string> cells;
  for (size_t line = 1; line < lines.size(); ++line) {
    EXPECT_EQ(split(lines[line], ',').size(), header.size());
    cells.push_back(split(lines[line], ',').at(place));
  }
  return cells;
}

TEST(ExportCsv, ARowForEachPoint) {
  const std::string csv = export_csv(std::vector{three_points("a")}, ExportRows::points);
  EXPECT_THAT(column_of(csv, "status"), ElementsAre("ok", "ok", "failed"));
  EXPECT_THAT(column_of(csv, "param_status"), ElementsAre("", "odd", ""));
  EXPECT_THAT(column_of(csv, "size"), ElementsAre("125", "", ""));
  EXPECT_THAT(column_of(csv, "device_kind"), testing::Each("simulated"));
  EXPECT_THAT(column_of(csv, "ops_per_second"), ElementsAre("2000000", "", ""));
  EXPECT_THAT(column_of(csv, "ops_per_second_high"), ElementsAre(testing::StartsWith("14706204."), "", ""));
  EXPECT_THAT(column_of(csv, "latency_p50_ns"), ElementsAre("", "200", ""));
  EXPECT_THAT(column_of(csv, "latency_p50_ns_low"), testing::Each(""));
}

TEST(ExportCsv, ARowForEachRepetitionOfEveryFile) {
  const std::string csv =
      export_csv(std::vector{three_points("a"), {"b", {}}, three_points("c")}, ExportRows::repetitions);
  EXPECT_THAT(column_of(csv, "file"), ElementsAre("a", "a", "a", "a", "c", "c", "c", "c"));
  EXPECT_THAT(column_of(csv, "repetition"), ElementsAre("1", "2", "1", "", "1", "2", "1", ""));
  EXPECT_THAT(column_of(csv, "ops_per_second"),
              ElementsAre("1000000", "3000000", "", "", "1000000", "3000000", "", ""));
  EXPECT_THAT(export_csv({}, ExportRows::points), testing::MatchesRegex("file,label,[a-z_,]*\n"));
}

TEST(ExportCsv, TextStaysText) {
  for (const auto& [label, cell] : {std::pair{"=1+1", "'=1+1"},
                                    {" @sum", "' @sum"},
                                    {"-x", "'-x"},
                                    {"+x", "'+x"},
                                    {"\tx", "\"'\tx\""},
                                    {"1.10", "'1.10"},
                                    {"123456e78901", "'123456e78901"},
                                    {"28.39.1002", "28.39.1002"},
                                    {"a;=b", "\"a;=b\""},
                                    {"a,\"b\"\nc", "\"a,\"\"b\"\"\nc\""},
                                    {"\x1b[2J\xff", " [2J\uFFFD"}}) {
    ExportedFile file = three_points("a");
    file.result.label = label;
    EXPECT_THAT(export_csv({&file, 1}, ExportRows::points),
                HasSubstr(std::string("\na,") + cell + ",7f3a9c,"));
  }
}

TEST(ExportPrometheus, BaseUnitsAndNoFiguresOfFailedPoints) {
  ExportedFile file = three_points("a");
  file.result.label = "x\"\\\ny";
  file.result.started_at = "1970-01-02T00:00:01Z";
  const std::string text = export_prometheus({&file, 1}, "nic");
  EXPECT_THAT(text, HasSubstr(R"(rdmabench_bytes_per_second{benchmark="rate",device="nic0",)"
                              R"(device_kind="simulated",export="nic",)"
                              R"(label="x\"\\\ny",path="wire",point="rate/size:125",size="125"} 250000000)"
                              "\n"));
  EXPECT_THAT(text,
              testing::ContainsRegex("rdmabench_latency_p50_seconds.axis_status=\"odd\"[^\n]* 2e-07\n"));
  EXPECT_THAT(text, HasSubstr(R"(point="broken",status="failed"} 1)"));
  EXPECT_THAT(text, HasSubstr("y\"} 86401\n"));
  EXPECT_THAT(text, Not(testing::ContainsRegex("point=\"broken\"}|p99|file=")));
}

TEST(ExportPrometheus, ALaterReleasesMetricIsCarriedAsItIs) {
  ExportedFile file = three_points("a");
  file.result.points[1].repetitions[0].total.metrics["jitter_ns"] = 1500;
  EXPECT_THAT(export_prometheus({&file, 1}), testing::ContainsRegex("\nrdmabench_jitter_ns[{][^\n]* 1500\n"));
  EXPECT_THAT(column_of(export_csv({&file, 1}, ExportRows::points), "jitter_ns"),
              ElementsAre("", "1500", ""));
}

TEST(ExportPrometheus, EveryGaugeOfTheTableIsNamedForItsBaseUnit) {
  for (const Metric& metric : all_metrics()) {
    EXPECT_THAT(metric.prometheus, Not(testing::ContainsRegex("bits|_ns$|_ns_|_(count|sum|total|bucket)$")));
    EXPECT_THAT(metric.prometheus, Not(testing::ContainsRegex("^(flow|node|scan|result)_")));
  }
}

TEST(ExportGoogleBenchmark, NamesThatFilesShareAreToldApart) {
  ExportedFile other = three_points("b");
  other.result.points = {with_rates(planned_point("rate", {{"size", 125}}), {4e6})};
  const Json json = Json::parse(export_google_benchmark(std::vector{three_points("a"), other}));
  std::vector<std::string> names;
  for (const Json& row : json["benchmarks"]) add_once(names, row["run_name"]);
  EXPECT_THAT(names, ElementsAre("rate/size:125/file:a", "latency/status:odd", "rate/size:125/file:b"));
  EXPECT_EQ(json["context"]["result_2_file"], "b");
  EXPECT_EQ(json["context"]["result_2_device_kind"], "simulated");
}

TEST(ExportGoogleBenchmark, PointsWithoutARateOrAMedianStillHaveATime) {
  ExportedFile file{"a",
                    {.points = {planned_point("bandwidth", {{"size", 125}}), planned_point("latency", {})}}};
  file.result.points[0].repetitions = {{.total = {.metrics = {{"bits_per_second", 1e9}}}}};
  file.result.points[1].repetitions = {
      {.total = {.metrics = {{"latency_mean_ns", 250}, {"ops_per_second", 2e6}}}}};
  const Json rows = Json::parse(export_google_benchmark({&file, 1}))["benchmarks"];
  ASSERT_EQ(rows.size(), 2);
  EXPECT_DOUBLE_EQ(rows[0]["real_time"], 1000);
  EXPECT_DOUBLE_EQ(rows[1]["real_time"], 250);
}

}  // namespace
}  // namespace rdmabench
