#include "tools/export/google_benchmark.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "common/error.hpp"
#include "common/json.hpp"
#include "common/text.hpp"
#include "tests/unit/report/made_up_results.hpp"

namespace rdmabench {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

std::string exported(const Result& result, const std::string& format) {
  std::ostringstream out;
  write_google_benchmark(result, format, out);
  return out.str();
}

Result mixed_result() {
  Result result = header_with("simulated");
  result.points = {with_outcome(with_rates(planned_point("broken", {}), {1}), Status::failed, "broke"),
                   with_rates(planned_point("rate", {{"size", 125}}), {1e6, 2e6, 4e6}),
                   with_outcome(planned_point("impossible", {}), Status::skipped, "cannot"),
                   with_latencies(planned_point("latency", {}), {200}, 50)};
  result.points[1].path = "loopback";
  return result;
}

TEST(GoogleBenchmark, JsonHasRepetitionsThenAggregates) {
  const Json rows = Json::parse(exported(mixed_result(), "json"))["benchmarks"];
  const std::vector<std::pair<std::string, double>> expected = {{"rate/size:125", 1000},
                                                                {"rate/size:125", 500},
                                                                {"rate/size:125", 250},
                                                                {"rate/size:125_mean", 583.333},
                                                                {"rate/size:125_median", 500},
                                                                {"rate/size:125_stddev", 381.881},
                                                                {"latency", 200}};
  ASSERT_EQ(rows.size(), expected.size());
  for (size_t index = 0; index < rows.size(); ++index) {
    EXPECT_EQ(rows[index]["name"], expected[index].first);
    EXPECT_NEAR(rows[index]["real_time"].get<double>(), expected[index].second, 0.001);
    EXPECT_EQ(rows[index]["cpu_time"], rows[index]["real_time"]);
    EXPECT_EQ(rows[index]["time_unit"], "ns");
  }
  EXPECT_EQ(rows[1]["repetition_index"], 1);
  EXPECT_EQ(rows[1]["items_per_second"], 2e6);
  EXPECT_EQ(rows[1]["bytes_per_second"], 250e6);
  EXPECT_EQ(rows[1]["label"], "loopback, simulated");
  EXPECT_EQ(rows[4]["run_type"], "aggregate");
  EXPECT_EQ(rows[6]["family_index"], 1);
  EXPECT_EQ(rows[6]["latency_max_ns"], 200);
  EXPECT_FALSE(rows[6].contains("latency_p99_ns") || rows[6].contains("items_per_second"));
}

TEST(GoogleBenchmark, EachCallHasItsOwnContext) {
  const Json first = Json::parse(exported(mixed_result(), "json"))["context"];
  EXPECT_EQ(first["device_kind"], "simulated");
  EXPECT_EQ(first["path"], "loopback, wire");
  EXPECT_THAT(first["rank_1_devices"].get<std::string>(), HasSubstr("nic0 port 1 [SIMULATED"));
  const Json second = Json::parse(exported(header_with("hardware"), "json"));
  EXPECT_EQ(second["context"]["device_kind"], "hardware");
  EXPECT_EQ(second["benchmarks"], Json::array());
}

TEST(GoogleBenchmark, JsonIsStrictWhateverTheInput) {
  Result result = header_with("hardware");
  result.label = "100%s \"\\\x01\xff";
  result.points = {with_rates(planned_point("a\"\xff", {}), {0, 5, 5})};
  result.points[0].repetitions[1].total.metrics["bits_per_second"] = NAN;
  const Json json = Json::parse(exported(result, "json"));
  EXPECT_EQ(json["context"]["label"], "100%s \"\\ \uFFFD");
  EXPECT_EQ(json["benchmarks"].size(), 2 + 3);
  EXPECT_EQ(json["benchmarks"].back()["real_time"], 0);
}

TEST(GoogleBenchmark, CsvHasTheColumnsOfBothKinds) {
  const auto lines = split(trim(exported(mixed_result(), "csv")), '\n');
  ASSERT_EQ(lines.size(), 1 + 7);
  EXPECT_THAT(lines.front(), ContainsRegex("^name,iterations,real_time.*latency_p50_ns"));
  EXPECT_THAT(lines[1],
              HasSubstr("\"rate/size:125\",1000000,1000,1000,ns,1.25e+08,1e+06,\"loopback, simulated\""));
  EXPECT_EQ(split(lines.back(), ',').size(), split(lines.front(), ',').size());
}

TEST(GoogleBenchmark, ConsoleHasContextAndRows) {
  const std::string text = exported(mixed_result(), "console");
  EXPECT_THAT(text, ContainsRegex("device_kind: simulated.*rate/size:125_median +500 ns +500 ns"));
  EXPECT_THAT(text, Not(ContainsRegex("DEBUG|broken|impossible")));
  EXPECT_THROW(exported(mixed_result(), "xml"), UsageError);
}

TEST(GoogleBenchmark, ComparePyFindsASlowdownSignificant) {
  namespace fs = std::filesystem;
  const std::string script = "/usr/share/benchmark/compare.py";
  ASSERT_TRUE(fs::exists(script)) << "install libbenchmark-tools";
  const fs::path folder = testing::TempDir() + "rdmabench-compare-" + std::to_string(getpid());
  fs::create_directories(folder);
  for (const auto& [name, scale] : {std::pair{"before.json", 2e6}, {"after.json", 1e6}}) {
    std::vector<double> rates(9);
    for (size_t index = 0; index < rates.size(); ++index) rates[index] = scale * (1 + 0.01 * index);
    Result result = mixed_result();
    result.points[1] = with_rates(planned_point("rate", {}), rates);
    std::ofstream(folder / name) << exported(result, "json");
  }
  const std::string command = "cd '" + folder.string() + "' && /usr/bin/python3 -B " + script +
                              " --no-color benchmarks before.json after.json >output 2>&1";
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor): it redirects
  std::ostringstream output;
  output << std::ifstream(folder / "output").rdbuf();
  fs::remove_all(folder);
  EXPECT_EQ(status, 0) << output.str();
  EXPECT_THAT(output.str(), ContainsRegex("rate_pvalue +0.0004 +0.0004 +U Test, Repetitions: 9 vs 9"));
  EXPECT_THAT(output.str(), ContainsRegex("rate_median +\\+1.0000 +\\+1.0000.*latency +\\+0.0000"));
}

}  // namespace
}  // namespace rdmabench
