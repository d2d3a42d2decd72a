#include "harness/run/path_trial.hpp"

#include <algorithm>

#include "harness/plan/resolver.hpp"
#include "harness/run/flow_groups.hpp"
#include "harness/run/flows.hpp"
#include "harness/run/placement.hpp"
#include "harness/run/tally.hpp"

namespace rdmabench {

// A reliable transport gives up on a dead path sooner than a wait for a datagram does.
Params trial_params(const std::vector<Capabilities>& ports, const CoordinatorOptions& options) {
  static const Benchmark by_read{.defaults = {{"op", "read"}, {"size", "8"}},
                                 .kernel = *find_kernel(batch_kernel_name)};
  static const Benchmark by_datagram{.defaults = {{"op", "send"}, {"transport", "ud"}, {"size", "8"}},
                                     .kernel = *find_kernel("ping-pong")};
  const Transport& usual = ports.front().usual_transport();
  const bool reads =
      std::ranges::all_of(ports, [&](const Capabilities& port) { return port.can(usual, Op::read); });
  Point point{.benchmark = reads ? &by_read : &by_datagram, .values = options.path_axes};
  if (reads) point.values.items.emplace_back(axis::transport, usual.name);
  return resolve(
      point,
      {.iterations = reads ? 1 : 3, .warmup = Duration::zero(), .rdma_cm = options.rdma_cm, .verify = false},
      ports);
}

namespace {

// The cause, if it fails.
std::optional<std::string> try_flows(Coordinator& coordinator, const CoordinatorOptions& options,
                                     std::vector<FlowOrder> flows) {
  try {
    const Params params = trial_params(ports_in_use(coordinator.ranks(), Traffic::to_peers), options);
    for (FlowOrder& flow : flows) flow.source.reads_counters = flow.target.reads_counters = false;
    Order order{.groups = {{params.values()}}, .flows = std::move(flows)};
    place_threads(order, {}, coordinator.ranks());
    tally_reports(order, coordinator.run(order), coordinator.ranks());
  } catch (const Unsupported& reason) {
    return reason.what();
  } catch (const Failure& failure) {
    return failure.what();
  }
  return std::nullopt;
}

}  // namespace

std::optional<DeadPath> find_dead_path(Coordinator& coordinator, const CoordinatorOptions& options) {
  const std::vector<FlowOrder> flows =
      lay_out_flows(coordinator.ranks(), options.paths.value(), default_params());
  if (flows.size() > 1 && !try_flows(coordinator, options, flows)) return std::nullopt;
  for (const FlowOrder& flow : flows) {
    if (auto cause = try_flows(coordinator, options, {flow})) return DeadPath{flow, std::move(*cause)};
  }
  return std::nullopt;
}

}  // namespace rdmabench
