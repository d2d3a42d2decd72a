#include "harness/run/overhead.hpp"

#include <algorithm>

namespace rdmabench {

void note_overhead(Measurement& measurement, const Workload& workload, size_t flows, double own_cost) {
  constexpr double too_near = 0.8;
  if (!workload.measures_latency()) {
    measurement.overhead["ns_per_operation"] = 1e9 / own_cost;
    measurement.overhead["ceiling_ops_per_second"] = own_cost * static_cast<double>(workload.threads * flows);
    return;
  }
  // Half a round trip holds only half of the clock reading.
  const double floor = workload.kernel->latency == Latency::half_round_trip ? own_cost / 2 : own_cost;
  measurement.overhead["latency_floor_ns"] = floor;
  if (floor < too_near * *measurement.repetition.total.metrics.at("latency_p50_ns")) return;
  measurement.warnings.emplace_back(
      "this latency is mostly rdmabench's own overhead: reading the clock, posting and polling take 80% of "
      "it or more; 'rdmabench calibrate' measures that overhead");
}

void note_busy_threads(Measurement& measurement, const Order& order, const std::vector<RankReport>& reports) {
  Metrics& overhead = measurement.overhead;
  for (const RankReport& rank : reports) {
    for (const WorkerReport& worker : rank.workers) {
      if (!worker.busy || order.flows[worker.flow].group != 0) continue;
      auto& busiest = overhead[worker.is_source ? "sender_busy_share" : "receiver_busy_share"];
      const double share = to_seconds(*worker.busy) / measurement.repetition.total.seconds;
      busiest = std::max(busiest.value_or(0), std::min(share, 1.0));
    }
  }
  const auto is_bound = [&](const char* key) {
    return overhead.contains(key) && overhead.at(key) >= cpu_bound_share;
  };
  if (is_bound("sender_busy_share")) {
    measurement.warnings.emplace_back(
        "the CPU may limit this rate, since a sending thread hardly had to wait for the device; raise "
        "--postlist or --threads");
  }
  if (is_bound("receiver_busy_share")) {
    measurement.warnings.emplace_back(
        "the CPU may limit this rate, since a receiving thread hardly had to wait for the device; use more "
        "threads");
  }
}

}  // namespace rdmabench
