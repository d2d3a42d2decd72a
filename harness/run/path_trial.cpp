#include "harness/run/path_trial.hpp"

#include <algorithm>

#include "harness/plan/resolve.hpp"
#include "harness/run/flows.hpp"
#include "harness/run/placement.hpp"
#include "harness/run/tally.hpp"

namespace rdmabench {

// RC gives up on a dead path sooner than a wait for a datagram does.
Params trial_params(const std::vector<Capabilities>& ports, const CoordinatorOptions& options) {
  static const Benchmark one_by_one{.defaults = {{"size", "8"}},
                                    .loop = [](const Params& point) { return latency_loop(op_of(point)); }};
  const bool reads = std::ranges::all_of(ports, [](const Capabilities& port) {
    return port.max_inline.contains("rc") && port.max_reads_served > 0;
  });
  Point point{.benchmark = &one_by_one, .values = options.path_axes};
  point.values.items.emplace_back("op", std::string(reads ? "read" : "send"));
  point.values.items.emplace_back("transport", std::string(reads ? "rc" : "ud"));
  return resolve(
      point,
      {.iterations = reads ? 1 : 3, .warmup = Duration::zero(), .rdma_cm = options.rdma_cm, .verify = false},
      ports);
}

namespace {

// The cause, if it fails.
std::optional<std::string> try_flows(Coordinator& coordinator, const CoordinatorOptions& options,
                                     std::vector<FlowOrder> flows) {
  std::vector<Capabilities> ports;
  for (const RankInfo& rank_info : coordinator.ranks()) {
    for (const OpenPort& port : rank_info.ports) ports.push_back(port.capabilities);
  }
  try {
    Params params = trial_params(ports, options);
    for (FlowOrder& flow : flows) flow.source.reads_counters = flow.target.reads_counters = false;
    place_threads(flows, params, {}, coordinator.ranks());
    const Order order{.params = params.values(), .flows = std::move(flows)};
    tally_reports(Workload(params), order, coordinator.run(order), coordinator.ranks());
  } catch (const Unsupported& reason) {
    return reason.what();
  } catch (const Failure& failure) {
    return failure.what();
  }
  return std::nullopt;
}

}  // namespace

std::optional<DeadPath> find_dead_path(Coordinator& coordinator, const CoordinatorOptions& options) {
  const Params one_way(NamedValues{{{"bidirectional", false}}});
  const std::vector<FlowOrder> flows = lay_out_flows(coordinator.ranks(), options.paths.value(), one_way);
  if (flows.size() > 1 && !try_flows(coordinator, options, flows)) return std::nullopt;
  for (const FlowOrder& flow : flows) {
    if (auto cause = try_flows(coordinator, options, {flow})) return DeadPath{flow, std::move(*cause)};
  }
  return std::nullopt;
}

}  // namespace rdmabench
