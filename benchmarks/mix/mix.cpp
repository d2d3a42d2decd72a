// Requests of several kinds on the same QPs: in given shares, or as a fixed chain that is timed as one.

#include <cmath>

#include "benchmarks/mix/class_figures.hpp"
#include "benchmarks/mix/loops.hpp"
#include "benchmarks/mix/resolve.hpp"
#include "common/text.hpp"
#include "harness/kernels/client_server.hpp"
#include "harness/kernels/kernels.hpp"
#include "harness/kernels/open_loop.hpp"

namespace rdmabench::mix {
namespace {

KernelType closed_loop(std::string name, Latency latency, const AxisList& own_axes) {
  return {.name = std::move(name),
          .axes = own_axes +
                  AxisList{&axis::transport, &axis::size, &axis::inline_limit, &axis::rx_depth,
                           &axis::rx_postlist, &axis::read_depth, &axis::threads, &axis::bidirectional,
                           &axis::poll_batch, &axis::working_set, &lap_axis} +
                  axis::of_extended_apis() + axis::of_buffers(),
          .resolve = resolve,
          .endpoint = endpoint,
          .make = make_closed_loop,
          .latency = latency,
          .fills_queues = true,
          .touches_payload = false,
          .names_destinations = true,
          .target_runs =
              [](const Workload& workload) {
                return std::ranges::any_of(entries_of(workload.params), consumes_receive, &Entry::op);
              },
          // add_class_metrics() puts the bytes that really went in the place of this mean.
          .operation_bytes =
              [](const Workload& workload) {
                const Lap lap(workload.params);
                return static_cast<uint64_t>(std::ceil(lap.mean_size() * lap.steps));
              },
          .remarks = remarks,
          .plan_check = plan_check,
          .add_metrics = [](const Workload& workload, Reports reports, size_t /*ports*/,
                            Tally& tally) { add_class_metrics(workload, reports, tally); }};
}

AxisList axes_of_full_queues() {
  return {&mix_axis,       &sizes_axis,         &axis::depth,  &axis::qps,
          &axis::postlist, &axis::signal_every, &axis::events, &axis::qp_shares};
}

const RegisteredKernel timed_kernel(closed_loop("mix", Latency::round_trip, axes_of_full_queues()));
const RegisteredKernel lossy_kernel(closed_loop("mix-unreliable", Latency::none, axes_of_full_queues()));

const RegisteredKernel open_kernel([] {
  KernelType type = closed_loop("mix-open", Latency::round_trip,
                                {&mix_axis, &sizes_axis, &axis::depth, &axis::rate, &axis::arrivals});
  type.make = make_open_loop;
  type.fixed = {{&axis::postlist, 1}, {&axis::signal_every, 1}};
  // The check runs as fast as it can go.
  type.plan_check = [](const Workload& workload, uint64_t messages, uint64_t most_bytes) {
    CheckRound round = plan_check(workload, messages, most_bytes);
    round.params.set(param::kernel, timed_kernel.name);
    return round;
  };
  type.sending_seconds = [](Reports reports, double seconds) {
    return open_loop_kernel.sending_seconds(reports, seconds);
  };
  type.add_metrics = [](const Workload& workload, Reports reports, size_t ports, Tally& tally) {
    open_loop_kernel.add_metrics(workload, reports, ports, tally);
    add_class_metrics(workload, reports, tally);
  };
  return type;
}());

const RegisteredKernel sequence_kernel([] {
  KernelType type = closed_loop("sequence", Latency::round_trip,
                                {&sequence_axis, &client_server::window, &axis::qps, &axis::events});
  type.fills_queues = false;
  return type;
}());

const KernelType& kernel_for(const Params& point) {
  return point.at(axis::rate) != automatic ? open_kernel
         : transport_of(point).reliable    ? timed_kernel
                                           : lossy_kernel;
}

const std::string usual_mixes =
    "90% read 64, 10% write 64K; 95% read 256, 5% write 256; 45% read 4K, 45% write 4K, 10% send 64";

// Sizes that were given are for entries without one, and UC and UD have no READs.
std::string mixes_here(const Surroundings& here) {
  const bool has_sizes = here.sweeps.contains(sizes_axis) || here.sweeps.contains(axis::size);
  const auto transport = here.sweeps.find(axis::transport);
  const auto lacks_reads = [](const SweepItem& item) {
    return item.value != automatic && !find_transport(to_text(item.value)).operations.contains(Op::read);
  };
  if (transport != here.sweeps.end() &&
      std::ranges::any_of(parse_sweep(axis::transport, transport->second), lacks_reads))
    return has_sizes ? "send" : "80% send 64, 20% send 1K";
  return has_sizes ? "write" : usual_mixes;
}

std::vector<MetricColumn> rate_columns() {
  return {{"rate", "ops_per_second"}, {"throughput", "bits_per_second"}};
}

const RegisterBenchmark mix_benchmark({
    .name = "mix",
    .question = "What rate and latency does each kind of request get in a mixed workload?",
    .axes = {{"mix", usual_mixes, mixes_here}},
    .defaults = {{"rate", "auto"}, {"regions", "1"}, {"pieces", "1"}},
    .kernel = {{&timed_kernel, &lossy_kernel, &open_kernel}, kernel_for},
    .refused = {"op"},
    .columns = rate_columns(),
});

const RegisterBenchmark sequence_benchmark({
    .name = "sequence",
    .question = "How long does a fixed chain of requests take?",
    .axes = {{"sequence", "write 4K; write 4K, send 0; write 4K, send 0 fence; read 4K, write 8 fence"}},
    .kernel = sequence_kernel,
    .refused = {"op", "postlist", "signal_every"},
    .columns = rate_columns(),
});

}  // namespace
}  // namespace rdmabench::mix
