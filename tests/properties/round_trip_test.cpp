#include "common/result_file.hpp"
#include "common/result_reader.hpp"
#include "tests/properties/drawing.hpp"
#include "tests/unit/common/scratch_folder.hpp"

namespace rdmabench {
namespace {

std::string draw_text() {
  const std::vector<std::string> pieces = {
      "a", " ", "\"", "\\", "\n", "\r", "{", "/*", "\u00b5", "\U0001f680", std::string(1, '\0')};
  std::string text;
  for (uint64_t left = draw(0, 6); left > 0; --left) text += *rc::gen::elementOf(pieces);
  return text;
}

Measurement draw_measurement(size_t flows) {
  Measurement measurement{.warnings = {draw_text()}};
  for (size_t flow = 0; flow < flows; ++flow) {
    const uint64_t sample = draw_bits(40);
    const Histogram latency{1, sample, sample, sample, {{Buckets::index_of(sample), 1}}};
    Tally tally{.operations = draw_bits(36),
                .seconds = static_cast<double>(7'000'000 + draw_bits(40)) / 7e9,
                .verified_bytes = draw_bits(50),
                .metrics = histogram_metrics(latency)};
    tally.metrics["ops_per_second"] = static_cast<double>(tally.operations) / tally.seconds;
    measurement.latencies.push_back(latency);
    measurement.repetition.flows.push_back(tally);
  }
  measurement.repetition.total = measurement.repetition.flows.front();
  return measurement;
}

void draw_run(ResultFile& file) {
  for (size_t position = draw(0, 3); position-- > 0;) {
    const size_t flows = draw(1, 3);
    const auto repetitions = static_cast<int64_t>(draw(1, 3));
    file.begin_point(position,
                     {.name = draw_text() + std::to_string(position),
                      .benchmark = "latency",
                      .params = {{{"size", static_cast<int64_t>(draw_bits(63))},
                                  {"op", draw_text()},
                                  {"inlined", draw(0, 1) == 1},
                                  {"repetitions", repetitions}}},
                      .latency_kind = "round_trip",
                      .flows = std::vector(flows, Flow{{.rank = 0, .host = draw_text()}, {.rank = 1}})});
    const auto status = *rc::gen::element(Status::ok, Status::ok, Status::skipped, Status::failed);
    for (int64_t count = 0; status == Status::ok && count < repetitions; ++count)
      file.add(position, draw_measurement(flows));
    file.end_point(position, status, status == Status::ok ? std::nullopt : std::optional(draw_text()));
  }
}

Result draw_header() {
  return {.launch_id = "7f3a9c",
          .label = draw_text(),
          .seed = draw_bits(64),
          .rendezvous = "loopback",
          .hosts = {{.hostname = draw_text()}}};
}

void expect_same_figures(const Result& read, const Result& written) {
  RC_ASSERT(read.label == written.label && read.seed == written.seed);
  RC_ASSERT(read.points.size() == written.points.size());
  for (size_t index = 0; index < read.points.size(); ++index) {
    const PointResult& one = read.points[index];
    const PointResult& other = written.points[index];
    RC_ASSERT(one.name == other.name && one.status == other.status && one.reason == other.reason);
    RC_ASSERT((one.params.items == other.params.items && one.warnings == other.warnings));
    RC_ASSERT(one.pooled_latency().buckets == other.pooled_latency().buckets);
    RC_ASSERT(one.repetitions.size() == other.repetitions.size());
    for (size_t repetition = 0; repetition < one.repetitions.size(); ++repetition) {
      const Tally& left = one.repetitions[repetition].total;
      const Tally& right = other.repetitions[repetition].total;
      RC_ASSERT((left.operations == right.operations && left.seconds == right.seconds &&
                 left.metrics == right.metrics));
    }
  }
}

RC_GTEST_FIXTURE_PROP(Files, AResultAndItsJournalReadBackToTheLastBit, ()) {
  ResultFile file("r.json", draw_header());
  draw_run(file);
  const Result recovered = read_journal("r.json.journal");
  const Result written = file.finish(std::nullopt);
  expect_same_figures(recovered, written);
  expect_same_figures(read_result("r.json"), written);
}

}  // namespace
}  // namespace rdmabench
