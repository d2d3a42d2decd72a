#include <cmath>

#include "common/json.hpp"
#include "tools/compare/output.hpp"
#include "tools/compare/wording.hpp"

namespace rdmabench::gate {
namespace {

constexpr int comparison_format_version = 1;

Json end_of(const std::optional<ConfidenceInterval>& interval, double ConfidenceInterval::* end) {
  return interval ? Json(*interval.*end) : Json();
}

Json side_json(const SideSummary& value) {
  Json json;
  RDMABENCH_WRITE_MEMBERS(label, files, devices, firmware)
  return json;
}

Json difference_json(const Difference& value) {
  Json json;
  RDMABENCH_WRITE_MEMBERS(what, where, baseline, candidate, allowed)
  return json;
}

Json set_aside_json(const SetAsideCounts& value) {
  Json json;
  RDMABENCH_WRITE_MEMBERS(disturbed, outliers, files)
  return json;
}

Json row_json(const Row& value) {
  Json json;
  RDMABENCH_WRITE_MEMBERS(point, metric)
  if (value.flow) json["flow"] = value.flow;
  json["verdict"] = name_of(value.verdict);
  RDMABENCH_WRITE_MEMBERS(baseline, candidate, change)
  json["low"] = end_of(value.interval, &ConfidenceInterval::low);
  json["high"] = end_of(value.interval, &ConfidenceInterval::high);
  json["higher_is_better"] =
      value.metric ? Json(metric_named(*value.metric).better == Better::higher) : Json();
  RDMABENCH_WRITE_MEMBERS(threshold, reason, baseline_replicates, candidate_replicates)
  json["replication"] = value.replication ? Json(name_of(*value.replication)) : Json();
  if (value.change) {
    RDMABENCH_WRITE_MEMBERS(mann_whitney_p, two_groups, host_change)
    json["baseline_set_aside"] = set_aside_json(value.baseline_set_aside);
    json["candidate_set_aside"] = set_aside_json(value.candidate_set_aside);
  }
  if (value.limit) {
    RDMABENCH_WRITE_MEMBERS(limit, bound)
    json["candidate_low"] = end_of(value.candidate_interval, &ConfidenceInterval::low);
    json["candidate_high"] = end_of(value.candidate_interval, &ConfidenceInterval::high);
  }
  return json;
}

}  // namespace

std::string as_json(const Comparison& comparison) {
  Json json = {{"format", "rdmabench-comparison"},
               {"format_version", comparison_format_version},
               {"verdict", name_of(comparison.outcome())},
               {"exit_status", static_cast<int>(comparison.outcome())}};
  json["baseline"] = side_json(comparison.baseline.value_or(SideSummary{}));
  json["candidate"] = side_json(comparison.candidate);
  json["replication"] = name_of(comparison.replication());
  json["problems"] = comparison.problems;
  json["notes"] = all_notes(comparison);
  json["launch_noise"] = comparison.launch_noise;
  json["host_change"] = comparison.host_change ? Json(std::expm1(comparison.host_change->log_ratio)) : Json();
  json["measure_again"] = comparison.measure_again;
  for (const char* list : {"differences", "rows", "not_compared"}) json[list] = Json::array();
  for (const Difference& difference : comparison.differences)
    json["differences"].push_back(difference_json(difference));
  for (const Row& row : comparison.rows) json["rows"].push_back(row_json(row));
  for (const LeftOut& left_out : comparison.not_compared)
    json["not_compared"].push_back({{"point", left_out.point}, {"reason", left_out.reason}});
  return dump(json, 1) + '\n';
}

}  // namespace rdmabench::gate
