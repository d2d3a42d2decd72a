#include "common/result.hpp"

#include <algorithm>

#include "common/text.hpp"

namespace rdmabench {
namespace {

void add_changes(CounterChanges& sum, const CounterChanges& more) {
  for (const auto& [name, change] : more) {
    auto& total = sum.try_emplace(name, 0).first->second;
    total = total && change ? std::optional(*total + *change) : std::nullopt;
  }
}

// Latencies come from the pooled samples, since a mean of percentiles is not a percentile.
Estimates summarize(const std::vector<const Tally*>& tallies, const Histogram& pooled) {
  std::map<std::string, std::vector<double>> values;
  for (const Tally* tally : tallies) {
    for (const auto& [name, value] : tally->metrics) {
      auto& list = values[name];
      if (value) list.push_back(*value);
    }
  }
  const Metrics from_pool = histogram_metrics(pooled);
  Estimates estimates;
  for (auto& [name, list] : values) {
    // The repetitions with enough samples are the faster ones, so an interval needs all of them.
    if (list.size() < tallies.size()) list.clear();
    auto& estimate = estimates[name];
    if (const auto found = from_pool.find(name); found != from_pool.end()) {
      if (found->second) estimate = estimate_pooled(*found->second, list);
    } else if (!list.empty()) {
      estimate = estimate_mean(list);
    }
  }
  return estimates;
}

// Where the series of the point's next repetition begins.
Interval next_origin(const PointResult& point) {
  const Interval last = point.intervals.empty() ? Interval{} : point.intervals.back();
  return {.start_seconds = last.end_seconds(), .repetition = point.repetitions.size()};
}

Interval counted_from(const Interval& origin, Interval interval) {
  interval.start_seconds += origin.start_seconds;
  interval.repetition = origin.repetition;
  return interval;
}

}  // namespace

const Value* NamedValues::find(const std::string& name) const {
  const auto found = std::ranges::find(items, name, &std::pair<std::string, Value>::first);
  return found == items.end() ? nullptr : &found->second;
}

std::string to_text(const Value& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "on" : "off";
  if (const auto* number = std::get_if<int64_t>(&value)) return std::to_string(*number);
  return std::get<std::string>(value);
}

Metrics histogram_metrics(const Histogram& histogram, const std::string& prefix) {
  if (histogram.count == 0) return {};
  return {
      {prefix + "_min_ns", static_cast<double>(histogram.min)},
      {prefix + "_mean_ns", static_cast<double>(histogram.sum) / static_cast<double>(histogram.count)},
      {prefix + "_p50_ns", histogram.quantile(0.5)},
      {prefix + "_p99_ns", histogram.quantile(0.99)},
      {prefix + "_p999_ns", histogram.quantile(0.999)},
      {prefix + "_max_ns", static_cast<double>(histogram.max)},
  };
}

bool Tally::was_disturbed() const {
  constexpr double least_share = 0.02;
  constexpr double least_seconds = 200e-6;
  return descheduled_seconds > std::max(least_share * seconds, least_seconds);
}

void PointResult::add_intervals(const std::vector<Interval>& series) {
  const Interval origin = next_origin(*this);
  for (const Interval& interval : series) intervals.push_back(counted_from(origin, interval));
}

void PointResult::add(const Measurement& measurement) {
  if (const auto& worst = measurement.worst_interval;
      worst && (!worst_interval || worst->bits_per_second() < worst_interval->bits_per_second()))
    worst_interval = counted_from(next_origin(*this), *worst);
  add_intervals(measurement.intervals);
  repetitions.push_back(measurement.repetition);
  set_aside.insert(set_aside.end(), measurement.set_aside.begin(), measurement.set_aside.end());
  latencies.resize(measurement.latencies.size());
  for (size_t flow = 0; flow < latencies.size(); ++flow) latencies[flow].merge(measurement.latencies[flow]);
  placement = measurement.placement;
  for (const PortCounters& more : measurement.counters) {
    auto sum = std::ranges::find(counters, more.end, &PortCounters::end);
    if (sum == counters.end()) sum = counters.insert(sum, {.end = more.end});
    add_changes(sum->port_counters, more.port_counters);
    add_changes(sum->hw_counters, more.hw_counters);
  }
  for (const auto& item : measurement.params.items) {
    const auto planned = std::ranges::find(params.items, item.first, &std::pair<std::string, Value>::first);
    if (planned == params.items.end()) {
      params.items.push_back(item);
    } else if (item.first.ends_with("_node")) {
      // A thread may have found no idle CPU on the node that was planned.
      *planned = item;
    }
  }
  overhead = measurement.overhead;
  for (const std::string& warning : measurement.warnings) add_once(warnings, warning);
}

Histogram PointResult::pooled_latency() const {
  Histogram pooled;
  for (size_t flow = 0; flow < latencies.size(); ++flow) {
    if (flow >= flows.size() || !flows[flow].role) pooled.merge(latencies[flow]);
  }
  return pooled;
}

Estimates PointResult::estimates() const {
  std::vector<const Tally*> tallies;
  tallies.reserve(repetitions.size());
  for (const Repetition& repetition : repetitions) tallies.push_back(&repetition.total);
  return summarize(tallies, pooled_latency());
}

Estimates PointResult::flow_estimates(size_t flow) const {
  std::vector<const Tally*> tallies;
  tallies.reserve(repetitions.size());
  for (const Repetition& repetition : repetitions) tallies.push_back(&repetition.flows.at(flow));
  const bool has_own = flow < latencies.size() && latencies.size() >= flows.size();
  return summarize(tallies, has_own ? latencies[flow] : Histogram{});
}

std::optional<bool> PointResult::saturated() const {
  Estimates all = estimates();
  const auto& offered = all["offered_ops_per_second"];
  const auto& achieved = all["ops_per_second"];
  if (!offered || !achieved) return std::nullopt;
  return achieved->value < 0.99 * offered->value;
}

// Parts pile up on the slowest hop, and in the ring before it but not in the one after.
std::optional<size_t> PointResult::slowest_hop() const {
  const Value* loop = params.find("loop");
  if (loop == nullptr || to_text(*loop) != "relay") return std::nullopt;
  std::vector<double> piles(flows.size());
  for (const Repetition& repetition : repetitions) {
    double ring_before = 0;
    for (size_t hop = 0; hop < std::min(flows.size(), repetition.flows.size()); ++hop) {
      Metrics metrics = repetition.flows[hop].metrics;
      const double ring_after = metrics["ring_occupancy_ratio"].value_or(0);
      const double in_flight = metrics["in_flight_ratio"].value_or(0);
      // The last ring is no relay's, so what waits there is held up by that hop's own end.
      piles[hop] += hop + 1 < flows.size() ? std::max(in_flight, ring_before - ring_after)
                                           : std::max(in_flight + ring_after, ring_before);
      ring_before = ring_after;
    }
  }
  const auto most = std::ranges::max_element(piles);
  if (most == piles.end() || *most == 0) return std::nullopt;
  return most - piles.begin();
}

std::optional<uint64_t> PointResult::total(std::optional<uint64_t> Tally::* count) const {
  std::optional<uint64_t> sum;
  for (const Repetition& repetition : repetitions) {
    if (const auto value = repetition.total.*count) sum = sum.value_or(0) + *value;
  }
  return sum;
}

}  // namespace rdmabench
