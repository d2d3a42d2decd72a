#include "harness/run/overhead.hpp"

#include "common/clock.hpp"
#include "harness/kernels/ceiling.hpp"

namespace rdmabench {

void OverheadNotes::add_to(Measurement& measurement, const Workload& workload, size_t flows) {
  // The other loops need a peer that answers, so no device that does nothing can time them.
  if (!has_server(workload.loop) && !has_ring(workload.loop) && workload.loop != Loop::set_up) {
    const bool is_rate = workload.loop == Loop::stream;
    const auto [entry, is_new] = known_.try_emplace(
        {is_rate ? 1U : 0U, workload.postlist, workload.signal_every, workload.depth, workload.poll_batch,
         workload.batch, workload.slots, workload.sges(), workload.random_access ? 1U : 0U});
    double& limit = entry->second;
    if (is_new) limit = is_rate ? ceiling_ops_per_second(workload) : latency_floor_ns(workload);
    note_overhead(measurement, workload, flows, limit);
  }
  measurement.overhead["clock_cost_ns"] = Clock::get().cost_ns;
}

void note_overhead(Measurement& measurement, const Workload& workload, size_t flows, double limit) {
  constexpr double too_near = 0.8;
  const Metrics& metrics = measurement.repetition.total.metrics;
  const bool is_rate = workload.loop == Loop::stream;
  // Threads add up, and half a round trip holds only half of the clock reading.
  const double bound = is_rate ? limit * static_cast<double>(workload.threads * flows)
                       : workload.loop == Loop::ping_pong ? limit / 2
                                                          : limit;
  measurement.overhead = is_rate
                             ? Metrics{{"ns_per_operation", 1e9 / limit}, {"ceiling_ops_per_second", bound}}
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
