#include "tools/compare/limits.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace rdmabench::gate {
namespace {

std::optional<double> link_rate_at(const Result& result, const FlowEnd& end) {
  for (const HostInfo& host : result.hosts) {
    for (const DeviceInfo& device : host.devices) {
      if (host.rank == end.rank && device.name == end.device && device.port == end.port)
        return device.link.data_rate();
    }
  }
  return std::nullopt;
}

// What the ports that send can carry together, or those that receive if that is less. So two directions have
// twice the rate of one, and many senders to one port have that port's.
std::optional<double> line_rate_of(const Occurrence& occurrence) {
  std::optional<double> least;
  for (const auto direction : {&Flow::from, &Flow::to}) {
    std::vector<FlowEnd> ports;
    double sum = 0;
    for (const Flow& flow : occurrence.point->flows) {
      FlowEnd port = flow.*direction;
      const auto rate = link_rate_at(occurrence.launch->result, port);
      if (!rate) return std::nullopt;
      port.rank = 0;  // ranks of one host may share a port
      if (flow.role || std::ranges::find(ports, port) != ports.end()) continue;
      ports.push_back(port);
      sum += *rate;
    }
    least = std::min(sum, least.value_or(sum));
  }
  return *least > 0 ? least : std::nullopt;
}

bool is_floor(const AbsoluteLimit& limit) {
  return limit.relation == AbsoluteLimit::Relation::at_least ||
         limit.relation == AbsoluteLimit::Relation::above;
}

bool meets(double value, const AbsoluteLimit& limit, double bound) {
  if (value == bound)
    return limit.relation == AbsoluteLimit::Relation::at_least ||
           limit.relation == AbsoluteLimit::Relation::at_most;
  return is_floor(limit) == (value > bound);
}

void judge_against(const Replicates& replicates, const AbsoluteLimit& limit, Row& row) {
  const auto is_within = [&](double value) { return meets(value, limit, *row.bound); };
  row.candidate = replicates.centre();
  row.candidate_replicates = replicates.values.size();
  row.replication = replicates.level;
  // On the scale of a change with the usual margin of 5%.
  row.severity = (*row.candidate / std::max(*row.bound, 1e-9) - 1) / (is_floor(limit) ? -0.05 : 0.05);
  // A count that was 0 every time has no logarithm, and no doubt.
  if (replicates.estimate.has_interval() && *row.candidate > 0)
    row.candidate_interval = replicates.estimate.interval();
  const auto [low, high] =
      row.candidate_interval.value_or(ConfidenceInterval{*row.candidate, *row.candidate});
  if (is_within(low) && is_within(high)) return;
  const bool is_broken = (!is_within(low) && !is_within(high)) ||
                         (!replicates.is_pooled && std::ranges::none_of(replicates.values, is_within));
  row.verdict = is_broken ? Verdict::failed : Verdict::inconclusive;
  row.reason = is_broken ? "beyond the limit" : "the 95% interval lies on both sides of the limit";
}

Row limit_row(const std::string& name, const Occurrences& measured, const AbsoluteLimit& limit) {
  Row row{.point = name, .metric = limit.metric, .limit = limit.text, .bound = limit.bound};
  if (limit.of_line_rate) {
    const auto line_rate = line_rate_of(measured.front());
    row.bound = line_rate ? std::optional(limit.bound * *line_rate) : std::nullopt;
  }
  if (!row.bound) {
    row.verdict = Verdict::missing;
    row.reason = "the result has no link rate; give the limit in Gbps";
  } else if (const auto replicates = replicates_of(measured, {limit.metric}, {.drops_outliers = false})) {
    judge_against(*replicates, limit, row);
  } else {
    row.verdict = Verdict::inconclusive;
    row.reason = limit.metric == "kept_ratio"
                     ? "the share kept may not be the NIC's doing; the point's warnings say why"
                     : "too few samples for this figure; use a longer --duration";
  }
  return row;
}

std::string unused_text(const PointLimit& limit) {
  return fmt::format(
      "The limit '{}' checked nothing: no point that ran{} has {}.", limit.limit.text,
      limit.points.takes_all() ? "" : fmt::format(" and matches '{}'", limit.points.expression()),
      limit.limit.metric);
}

}  // namespace

void LimitChecker::check(const std::string& name, const Occurrences& measured, std::vector<Row>& rows) {
  const PointResult& point = *measured.front().point;
  const Value* size = point.params.find("size");
  const bool has_no_payload = size != nullptr && *size == Value(int64_t{0});
  for (const PointLimit* limit : rules_.limits_on(name)) {
    const std::string& metric = limit->limit.metric;
    if (!has_metric(point, metric) || (has_no_payload && metric == "bits_per_second")) continue;
    used_.insert(limit);
    rows.push_back(limit_row(name, measured, limit->limit));
  }
}

void LimitChecker::report_unused(Comparison& comparison) const {
  // A point that failed is why its limit went unused, and a verdict in itself.
  auto& of_flags = comparison.count(Verdict::failed) > 0 ? comparison.notes : comparison.problems;
  for (const PointLimit& limit : rules_.limits_of_flags()) {
    if (!used_.contains(&limit)) of_flags.push_back(unused_text(limit));
  }
  for (const PointLimit& limit : rules_.limits_of_suite()) {
    const auto replaces = [&](const PointLimit& flag) { return flag.limit.metric == limit.limit.metric; };
    if (!used_.contains(&limit) && std::ranges::none_of(rules_.limits_of_flags(), replaces))
      comparison.notes.push_back(unused_text(limit));
  }
}

}  // namespace rdmabench::gate
