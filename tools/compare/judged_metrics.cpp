#include "tools/compare/judged_metrics.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/metrics.hpp"
#include "common/units.hpp"
#include "tools/compare/outliers.hpp"

namespace rdmabench::gate {
namespace {

// The two rates are one figure, so only one is judged: the one that is usual at that size.
std::optional<std::string> rate_to_judge(const PointResult& point, const Rules& rules) {
  const bool names_bits = rules.names("bits_per_second");
  const bool has_payload = has_metric(point, "bits_per_second") &&
                           point.repetitions.front().total.metrics.at("bits_per_second") > 0;
  if (!has_metric(point, "ops_per_second"))
    return has_payload ? std::optional("bits_per_second") : std::nullopt;
  const bool prefers_bits =
      names_bits == rules.names("ops_per_second") ? has_large_messages(point) : names_bits;
  return prefers_bits && has_payload ? "bits_per_second" : "ops_per_second";
}

void add_flows(const PointResult& point, std::vector<JudgedMetric>& judged_metrics) {
  const auto is_measured = [](const Flow& flow) { return !flow.role; };
  if (std::ranges::count_if(point.flows, is_measured) < 2 || point.repetitions.empty()) return;
  // In lock step all flows have one rate, and which steps fall to a flow is a matter of chance.
  if (has_metric(point, "straggler_ratio")) return;
  const std::vector<Tally>& tallies = point.repetitions.front().flows;
  if (tallies.size() != point.flows.size()) return;
  for (const JudgedMetric& total : std::vector(judged_metrics)) {
    if (!is_rate(total.metric) && total.metric != "latency_p50_ns") continue;
    for (size_t flow = 0; flow < tallies.size(); ++flow) {
      if (is_measured(point.flows[flow]) && tallies[flow].metrics.contains(total.metric))
        judged_metrics.push_back({total.metric, flow});
    }
  }
}

}  // namespace

bool has_large_messages(const PointResult& point) {
  const auto* size = std::get_if<int64_t>(point.params.find("size"));
  return size != nullptr && *size >= 4 * kibibyte;
}

bool is_overloaded(const PointResult& point) {
  return has_metric(point, "offered_ops_per_second") && point.saturated().value_or(false);
}

std::string describe(const Flow& flow) {
  const auto end = [](const FlowEnd& one) {
    return fmt::format("rank {} ({} {}{})", one.rank, one.host, one.device,
                       one.port == 1 ? "" : fmt::format(":{}", one.port));
  };
  return fmt::format("{} to {}", end(flow.from), end(flow.to));
}

std::vector<JudgedMetric> judged_metrics_of(const PointResult& point, const Rules& rules) {
  std::vector<JudgedMetric> judged_metrics;
  if (const auto rate = rate_to_judge(point, rules)) judged_metrics.push_back({*rate});
  const bool overloaded = is_overloaded(point);
  for (const Metric& metric : all_metrics()) {
    const std::string& name = metric.name;
    if (is_rate(name) || !has_metric(point, name) || (overloaded && metric.unit == MetricUnit::ns)) continue;
    if (name == "latency_p50_ns" || name == "latency_mean_ns" || name == "latency_p99_ns" ||
        rules.names(name))
      judged_metrics.push_back({name});
  }
  if (!point.repetitions.empty()) {
    for (const auto& [name, value] : point.repetitions.front().total.metrics) {
      if (is_derived(name) && has_metric(point, name) && rules.names(name)) judged_metrics.push_back({name});
    }
  }
  add_flows(point, judged_metrics);
  return judged_metrics;
}

bool can_be_judged(const Result& heading, const PointResult& point) {
  // To pass, a change of 3.3 errors and an interval of 2 must fit in the margin, with both sides' errors.
  constexpr double errors_in_a_margin = 7.5;
  constexpr size_t fewest_repetitions = 5;
  if (point.repetitions.size() < fewest_repetitions) return false;
  const Launch launch{"the result", heading};
  const Rules rules(stored_suite(launch).criteria);
  return std::ranges::all_of(judged_metrics_of(point, rules), [&](const JudgedMetric& judged) {
    auto replicates = replicates_of({{&launch, &point}}, judged);
    // More outliers than a comparison would excuse count in full there.
    if (replicates &&
        (are_too_many({replicates->outliers, replicates->repetitions}, least_share_of_outliers, 10) ||
         are_too_many({replicates->collapses, replicates->repetitions}, least_share_of_collapses, 10)))
      replicates = replicates_of({{&launch, &point}}, judged, {.drops_outliers = false});
    if (!replicates) return !rules.names(judged.metric);
    return errors_in_a_margin * replicates->estimate.standard_error <=
           std::log1p(rules.threshold(judged.metric));
  });
}

}  // namespace rdmabench::gate
