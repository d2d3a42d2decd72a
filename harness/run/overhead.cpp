#include "harness/run/overhead.hpp"

namespace rdmabench {

void note_overhead(Measurement& measurement, const Workload& workload, size_t flows, double own_cost) {
  constexpr double too_near = 0.8;
  const Metrics& metrics = measurement.repetition.total.metrics;
  const bool is_rate = !workload.measures_latency();
  // Threads add up, and half a round trip holds only half of the clock reading.
  const double bound = is_rate ? own_cost * static_cast<double>(workload.threads * flows)
                       : workload.kernel->latency == Latency::half_round_trip ? own_cost / 2
                                                                              : own_cost;
  measurement.overhead =
      is_rate ? Metrics{{"ns_per_operation", 1e9 / own_cost}, {"ceiling_ops_per_second", bound}}
              : Metrics{{"latency_floor_ns", bound}};
  if (is_rate ? *metrics.at("ops_per_second") < too_near * bound
              : bound < too_near * *metrics.at("latency_p50_ns"))
    return;
  measurement.warnings.emplace_back(
      is_rate ? "the rate is within 20% of the harness's own ceiling, so it may be the CPU's and not the "
                "device's; raise --postlist or --threads"
              : "the latency is within 20% of the harness's own floor, so it is mostly the cost of the clock "
                "and the calls; 'rdmabench calibrate' shows those");
}

}  // namespace rdmabench
