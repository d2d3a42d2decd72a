#include "benchmarks/stream/ring_tally.hpp"

#include <algorithm>

#include "benchmarks/stream/hop.hpp"
#include "benchmarks/stream/series.hpp"

namespace rdmabench {
namespace {

struct HopReports {
  const WorkerReport* sender = nullptr;
  const WorkerReport* receiver = nullptr;
};

std::vector<HopReports> by_hop(Reports reports, size_t count) {
  const size_t first_flow = std::ranges::min(reports, {}, &WorkerReport::flow)->flow;
  std::vector<HopReports> hops(count);
  for (const WorkerReport* report : reports) {
    HopReports& hop = hops.at(report->flow - first_flow);
    (report->is_source ? hop.sender : hop.receiver) = report;
  }
  for (const HopReports& hop : hops) {
    if (hop.sender == nullptr || hop.receiver == nullptr ||
        HopTotals::from(*hop.sender).bytes != HopTotals::from(*hop.receiver).bytes)
      throw Failure("the two ends of a hop disagree on its bytes; run the same version at both ends");
  }
  return hops;
}

// The hops are those that run side by side: one, or all of a stream's.
void set_ring_rates(Tally& tally, const RingPlan& plan, std::span<const HopReports> hops) {
  uint64_t bytes = 0;
  Duration sender_cpu{};
  Duration receiver_cpu{};
  for (const HopReports& hop : hops) {
    bytes += HopTotals::from(*hop.receiver).bytes;
    sender_cpu += HopTotals::from(*hop.sender).cpu;
    receiver_cpu += HopTotals::from(*hop.receiver).cpu;
  }
  tally.bytes = bytes;
  const auto amount = static_cast<double>(bytes);
  const auto part_bits = 8 * static_cast<double>(plan.part_bytes);
  const double rate = 8 * amount / tally.seconds;
  Metrics& metrics = tally.metrics;
  metrics["bits_per_second"] = rate;
  metrics["ops_per_second"] = rate / part_bits;
  metrics["source_cpu_ns_per_byte"] = static_cast<double>(sender_cpu.count()) / amount;
  metrics["target_cpu_ns_per_byte"] = static_cast<double>(receiver_cpu.count()) / amount;
  if (const auto each = plan.bits_per_second) {
    const double offered = *each * static_cast<double>(hops.size());
    metrics["offered_bits_per_second"] = offered;
    metrics["offered_ops_per_second"] = offered / part_bits;
  }
}

void add_hop_times(Tally& tally, const RingPlan& plan, const HopTotals& sender) {
  const double part_seconds = tally.seconds * plan.parts;
  tally.metrics["busy_bits_per_second"] = 8 * static_cast<double>(sender.bytes) / to_seconds(sender.busy);
  tally.metrics["in_flight_ratio"] = sender.part_seconds_sent / part_seconds;
  tally.metrics["ring_occupancy_ratio"] = sender.part_seconds_held / part_seconds;
  tally.metrics["stalled_seconds"] = to_seconds(sender.stalled);
}

void add_intervals(Measurement& measurement, std::span<const HopReports> sources) {
  std::vector<std::vector<Interval>> flows;
  flows.reserve(sources.size());
  for (const HopReports& hop : sources) flows.push_back(hop.sender->intervals);
  const auto& intervals = measurement.intervals = sum_of_flows(flows);
  measurement.worst_interval = sources.front().sender->worst_interval;
  if (intervals.empty() || !measurement.worst_interval) return;
  if (sources.size() > 1) {
    // The flows do not end together.
    const auto whole = std::span(intervals).first(std::max<size_t>(intervals.size() - 1, 1));
    measurement.worst_interval = std::ranges::min(whole, {}, &Interval::bits_per_second);
  }
  measurement.repetition.total.metrics["worst_interval_bits_per_second"] =
      measurement.worst_interval->bits_per_second();
}

std::vector<HopReports> summarize_hops(const RingPlan& plan, Reports reports, std::vector<Tally>& flows) {
  std::vector<HopReports> hops = by_hop(reports, flows.size());
  for (size_t hop = 0; hop < hops.size(); ++hop) set_ring_rates(flows[hop], plan, {&hops[hop], 1});
  return hops;
}

}  // namespace

void summarize_stream(const Workload& workload, Reports reports, Measurement& measurement) {
  const RingPlan plan(workload.params);
  const auto hops = summarize_hops(plan, reports, measurement.repetition.flows);
  set_ring_rates(measurement.repetition.total, plan, hops);
  add_intervals(measurement, hops);
}

void summarize_relay(const Workload& workload, Reports reports, Measurement& measurement) {
  const RingPlan plan(workload.params);
  Tally& total = measurement.repetition.total;
  std::vector<Tally>& flows = measurement.repetition.flows;
  const auto hops = summarize_hops(plan, reports, flows);
  // The source's clock stops when it hears that the far end has everything.
  const HopReports whole{hops.front().sender, hops.back().receiver};
  const auto descheduled = total.descheduled_seconds;
  total = flows.front();
  total.verified_bytes = flows.back().verified_bytes;
  total.checked_messages = flows.back().checked_messages;
  total.descheduled_seconds = descheduled;
  set_ring_rates(total, plan, {&whole, 1});
  add_intervals(measurement, {&whole, 1});
  for (size_t hop = 0; hop < hops.size(); ++hop) {
    add_hop_times(flows[hop], plan, HopTotals::from(*hops[hop].sender));
    // The check at the far end covers every hop.
    flows[hop].verified_bytes = total.verified_bytes;
    flows[hop].checked_messages = total.checked_messages;
  }
}

}  // namespace rdmabench
