#include "common/result_file.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <cmath>

#include "common/error.hpp"
#include "common/json.hpp"
#include "common/sysfs.hpp"
#include "tests/unit/common/scratch_folder.hpp"

namespace rdmabench {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Result header() {
  return {.launch_id = "7f3a9c",
          .seed = UINT64_MAX,
          .rendezvous = "loopback",
          .hosts = {{.hostname = "a", .devices = {{.name = "mlx5_0", .kind = "hardware", .gid_index = 3}}}}};
}

PointResult point_of_two_repetitions(const std::string& name, size_t flows = 1) {
  return {.name = name,
          .params = {{{"size", 32}, {"op", "send"}, {"repetitions", 2}}},
          .path = "wire",
          .latency_kind = "round_trip",
          .flows = std::vector(flows, Flow{{.rank = 0}, {.rank = 1}})};
}

// One sample for each flow.
Measurement latency_of(const std::vector<uint64_t>& nanoseconds) {
  Measurement measurement{.placement = {{.role = "source", .memory_node = 1}},
                          .counters = {{.hw_counters = {{"doorbells", 5}}}},
                          .params = {{{"granted", 64}}},
                          .warnings = {"noisy"}};
  for (const uint64_t sample : nanoseconds) {
    const Histogram histogram{1, sample, sample, sample, {{Buckets::index_of(sample), 1}}};
    measurement.latencies.push_back(histogram);
    measurement.repetition.flows.push_back({.operations = 1,
                                            .seconds = 0.1,
                                            .verified_bytes = 32,
                                            .sent = 2,
                                            .received = 1,
                                            .metrics = histogram_metrics(histogram)});
  }
  measurement.repetition.total = measurement.repetition.flows.front();
  return measurement;
}

// Out of order: three points end, a fourth has one repetition, and a fifth none.
void run_points(ResultFile& file) {
  file.begin_point(3, point_of_two_repetitions("unfinished", 2));
  file.add(3, latency_of({100, 200}));
  file.begin_point(0, point_of_two_repetitions("good"));
  file.add(0, latency_of({1000}));
  file.begin_point(2, point_of_two_repetitions("bad"));
  file.add(2, latency_of({7}));
  file.begin_point(1, {.name = "impossible"});
  file.end_point(1, Status::skipped, "cannot");
  file.add(0, latency_of({3001}));
  file.end_point(0, Status::ok);
  file.end_point(2, Status::failed, "broke");
  file.begin_point(4, point_of_two_repetitions("begun"));
}

size_t repetitions_in(const Result& result) {
  size_t count = 0;
  for (const PointResult& point : result.points) count += point.repetitions.size();
  return count;
}

TEST_F(Files, ResultHoldsThePointsInPlanOrderAndKeepsTheOldFile) {
  put("r.json", "baseline");
  ResultFile file("r.json", header());
  EXPECT_EQ(Json::parse(contents("r.json"))["complete"], false);
  run_points(file);
  file.finish("interrupted");
  EXPECT_THAT(file.backups(), ElementsAre("r.json.1"));
  EXPECT_THAT(list_folder("."), ElementsAre("r.json", "r.json.1"));

  const Json result = Json::parse(contents("r.json"));
  EXPECT_EQ(result["complete"], false);
  EXPECT_EQ(result["stopped"], "interrupted");
  EXPECT_EQ(result["hosts"][0]["devices"][0]["gid_index"], 3);
  ASSERT_EQ(result["points"].size(), 4);
  const Json& good = result["points"][0];
  EXPECT_EQ(dump(good["params"]), R"({"size":32,"op":"send","repetitions":2,"granted":64})");
  EXPECT_EQ(good["metrics"]["latency_mean_ns"]["value"], 2000.5);
  EXPECT_TRUE(good["metrics"]["latency_p99_ns"].is_null());
  EXPECT_EQ(good["flows"][0]["metrics"], good["metrics"]);
  EXPECT_EQ(dump(good["histogram"]["buckets"]), "[[1000,1003,1],[2992,3007,1]]");
  EXPECT_EQ(good["payload_check"], "passed");
  EXPECT_EQ(good["received"], 2);
  EXPECT_EQ(good["counters"][0]["hw_counters"]["doorbells"], 10);
  EXPECT_EQ(result["points"][1]["reason"], "cannot");
  EXPECT_EQ(result["points"][2]["status"], "failed");
  EXPECT_FALSE(result["points"][2].contains("metrics"));
  const Json& unfinished = result["points"][3];
  EXPECT_EQ(unfinished["params"]["repetitions"], 1);
  EXPECT_EQ(unfinished["warnings"].back(), unfinished_warning);
}

TEST_F(Files, AJournalCutAnywhereGivesTheRepetitionsThatEnded) {
  ResultFile file("r.json", header());
  run_points(file);
  const std::string journal = contents("r.json.journal");
  const Result whole = read_journal("r.json.journal");
  EXPECT_EQ(dump(whole.points), dump(file.finish("killed").points));
  EXPECT_EQ(dump(whole.hosts), dump(header().hosts));
  EXPECT_EQ(whole.seed, UINT64_MAX);
  EXPECT_TRUE(whole.stopped && !whole.complete);

  size_t ended = 0;
  for (size_t start = journal.find('\n') + 1; start < journal.size();) {
    const size_t end = journal.find('\n', start);
    for (const size_t length : {start, start + 1, (start + end) / 2, end - 1}) {
      put("torn", journal.substr(0, length));
      const Result torn = read_journal("torn");
      ASSERT_EQ(repetitions_in(torn), ended) << length;
      for (const PointResult& point : torn.points)
        EXPECT_EQ(is_unfinished(point), point.status == Status::ok && point.repetitions.size() < 2) << length;
    }
    if (std::string_view(journal).substr(start).starts_with("{\"repetition\"")) ++ended;
    start = end + 1;
  }
  EXPECT_EQ(ended, 4);
}

TEST_F(Files, AnInterruptedRunReadsTheSameFromItsResultAndItsJournals) {
  ResultFile first("r.json", header());
  run_points(first);
  const std::string expected = dump(first.finish("interrupted").points);
  EXPECT_THROW(read_journal("r.json.journal"), UsageError);

  // Each pass takes up what the last one left, and is killed.
  for (int pass = 0; pass < 2; ++pass) {
    Result earlier = read_interrupted("r.json");
    EXPECT_EQ(dump(earlier.points), expected);
    BegunPoints points;
    for (PointResult& point : earlier.points) points[points.size()] = {std::move(point), true};
    const ResultFile resumed("r.json", header(), std::move(points));
  }
  EXPECT_EQ(dump(read_journal("r.json.journal").points), expected);
  EXPECT_THAT(list_folder("."), ElementsAre("r.json", "r.json.journal"));
}

TEST_F(Files, AStreamsSeriesOutlivesAFailureAndAResumedRun) {
  ResultFile first("r.json", header());
  first.begin_point(0, point_of_two_repetitions("stream"));
  for (const uint64_t worst : {7, 3}) {
    Measurement measurement = latency_of({100});
    measurement.intervals = {{0, 0.5, 9}, {0.5, 0.25, worst}};
    measurement.worst_interval = measurement.intervals.back();
    first.add(0, measurement);
  }
  first.add_intervals(0, {{0, 0.5, 1}});
  const PointResult point = first.end_point(0, Status::failed, "broke");
  EXPECT_EQ(dump(point.intervals.back()), dump(Interval{1.5, 0.5, 1, 2}));
  EXPECT_EQ(dump(point.worst_interval), dump(Interval{1.25, 0.25, 3, 1}));
  EXPECT_EQ(dump(read_journal("r.json.journal").points.at(0)), dump(point));
  first.finish("interrupted");

  const ResultFile resumed("r.json", header(),
                           BegunPoints{{0, {read_interrupted("r.json").points.at(0), true}}});
  EXPECT_EQ(dump(read_journal("r.json.journal").points.at(0)), dump(point));
}

TEST_F(Files, TheFullerOfAResultAndItsJournalIsTakenUp) {
  std::string journal;
  {
    ResultFile file("r.json", header());
    run_points(file);
    journal = contents("r.json.journal");
  }
  EXPECT_EQ(repetitions_in(read_interrupted("r.json")), 4);
  write_result("r.json", read_journal("r.json.journal"));
  for (const size_t length : {journal.size() / 2, size_t{0}}) {
    put("r.json.journal", journal.substr(0, length));
    EXPECT_EQ(repetitions_in(read_interrupted("r.json")), 4);
  }
  put("r.json.journal", journal);
  write_result("r.json", {.launch_id = "another"});
  EXPECT_THAT([] { read_interrupted("r.json"); }, ThrowsMessage<UsageError>(HasSubstr("different runs")));
  fs::remove("r.json");
  EXPECT_EQ(repetitions_in(read_interrupted("r.json")), 4);
  EXPECT_THAT([] { read_interrupted("none.json"); }, ThrowsMessage<UsageError>(HasSubstr("no run in")));
}

TEST_F(Files, TwoRunsNeverWriteOneResult) {
  const ResultFile running("r.json", header());
  const auto is_refused = ThrowsMessage<UsageError>(HasSubstr("still writing"));
  EXPECT_THAT([] { ResultFile("r.json", header()); }, is_refused);
  EXPECT_THAT([] { read_interrupted("r.json"); }, is_refused);
  EXPECT_THAT(list_folder("."), ElementsAre("r.json", "r.json.journal"));
}

TEST_F(Files, WhatIsNotAWholeJournalIsRefused) {
  const ResultFile file("r.json", header());
  put("empty", "");
  put("newer", "{\"run\":{\"format_version\":2}}\n");
  put("newer lines", "{\"run\":{\"format_version\":1},\"journal_version\":3}\n");
  put("damaged", contents("r.json.journal") + "{\"point\n{}\n");
  put("gap", contents("r.json.journal") + "{\"outcome\":{\"status\":\"ok\"}}\n");
  for (const auto& [path, cause] : {std::pair{"missing", "cannot read"},
                                    {"empty", "not a journal"},
                                    {"r.json", "not a journal"},
                                    {"newer", "newer rdmabench"},
                                    {"newer lines", "newer rdmabench"},
                                    {"damaged", "line 2 of"},
                                    {"gap", "line 2 of"}}) {
    EXPECT_THAT([name = path] { read_journal(name); }, ThrowsMessage<UsageError>(HasSubstr(cause))) << path;
  }
}

TEST_F(Files, JsonStaysStrictWithBadTextAndNumbers) {
  Result labelled = header();
  labelled.label = "caf\xe9 \"\n";
  ResultFile file("r.json", labelled);
  file.begin_point(0, {.name = "\xff"});
  file.add(0,
           {.repetition = {.total = {.metrics = {{"ops_per_second", NAN}, {"bits_per_second", INFINITY}}}}});
  file.end_point(0, Status::ok);
  EXPECT_EQ(read_journal("r.json.journal").points.at(0).name, "\uFFFD");
  file.finish(std::nullopt);
  const Json result = Json::parse(contents("r.json"));
  EXPECT_EQ(result["complete"], true);
  EXPECT_EQ(result["label"], "caf\uFFFD \"\n");
  EXPECT_TRUE(result["points"][0]["repetitions"][0]["metrics"]["ops_per_second"].is_null());
}

TEST_F(Files, ResultsGoThroughLinksEvenToAFileNotYetThere) {
  fs::create_directory("links");
  fs::create_symlink("../target.json", "links/latest.json");
  for (int run = 0; run < 2; ++run) ResultFile("links/latest.json", header()).finish(std::nullopt);
  EXPECT_TRUE(fs::is_symlink("links/latest.json"));
  EXPECT_THAT(list_folder("."), ElementsAre("links", "target.json", "target.json.1"));
}

TEST_F(Files, APipeIsWrittenOnceAndNotReplaced) {
  ASSERT_EQ(mkfifo("pipe", 0600), 0);
  const Descriptor reader(open("pipe", O_RDONLY | O_NONBLOCK));
  ResultFile("pipe", header()).finish(std::nullopt);
  std::string text(8192, ' ');
  ASSERT_GT(read(reader.get(), text.data(), text.size()), 0);
  EXPECT_EQ(Json::parse(text)["complete"], true);
  EXPECT_THAT(list_folder("."), ElementsAre("pipe"));
  EXPECT_TRUE(is_stream("pipe"));
}

}  // namespace
}  // namespace rdmabench
