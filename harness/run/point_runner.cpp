#include "harness/run/point_runner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/interrupt.hpp"
#include "common/pattern.hpp"
#include "common/text.hpp"
#include "harness/health/checks.hpp"
#include "harness/plan/resolve.hpp"
#include "harness/plan/warnings.hpp"
#include "harness/run/check_run.hpp"
#include "harness/run/diagnostics.hpp"
#include "harness/run/flows.hpp"
#include "harness/run/patterns.hpp"
#include "harness/run/placement.hpp"
#include "harness/run/tally.hpp"

namespace rdmabench {
namespace {

// Threads that were planned to share CPUs always disturb each other, and a stream's series is one of a kind.
bool can_be_retried(const Order& order) {
  return !has_ring(Workload(Params(order.params)).loop) &&
         std::ranges::none_of(
             order.flows, [](const FlowOrder& flow) { return flow.source.crowded || flow.target.crowded; });
}

SetAside as_set_aside(Measurement measurement, PointResult point) {
  point.latencies = std::move(measurement.latencies);
  const Tally& total = measurement.repetition.total;
  return {fmt::format("a thread was kept from running for {:.0f}% of the window",
                      100 * total.descheduled_seconds.value_or(0) / total.seconds),
          std::move(measurement.repetition), point.pooled_latency(), std::move(measurement.counters)};
}

}  // namespace

Coordinator& PointRunner::coordinator() {
  return coordinator_ ? *coordinator_ : coordinator_.emplace(options_);
}

void PointRunner::dismiss(const std::optional<std::string>& cause) {
  if (coordinator_) coordinator_->dismiss(cause);
}

std::vector<Point> PointRunner::plan(const Benchmark& benchmark,
                                     const std::map<std::string, std::string>& sweeps) {
  const Topology& topology = Topology::get();
  return make_plan(
      benchmark,
      {topology.cpu_nodes(), topology.memory_nodes, [&] { return max_inline(benchmark, sweeps); }, sweeps,
       std::ssize(topology.cpus), [&] { return ports_in_use(benchmark); }, options_.ranks() - 1});
}

std::vector<Capabilities> PointRunner::ports_in_use(const Benchmark& benchmark) {
  std::vector<Capabilities> ports;
  for (const RankInfo& rank_info : coordinator().ranks()) {
    for (const OpenPort& port : rank_info.ports) ports.push_back(port.capabilities);
    if (benchmark.traffic == Traffic::to_self) break;
  }
  return ports;
}

// Of the first transport asked for, where that is on offer.
int64_t PointRunner::max_inline(const Benchmark& benchmark,
                                const std::map<std::string, std::string>& sweeps) {
  const auto asked = sweeps.find("transport");
  const std::string transport = asked == sweeps.end() ? "rc" : lower_case(split(asked->second, ',').front());
  int64_t lowest = INT64_MAX;
  for (const Capabilities& port : ports_in_use(benchmark)) {
    const auto found = port.max_inline.find(transport);
    lowest = std::min(lowest, found == port.max_inline.end() ? 0 : found->second);
  }
  return lowest;
}

Result PointRunner::describe_set_up() {
  Result header{.launch_id = options_.meet.launch_id, .rendezvous = coordinator().rendezvous_kind()};
  for (const RankInfo& rank_info : coordinator().ranks()) header.hosts.push_back(rank_info.host);
  header.warnings = coordinator().warnings();
  std::ranges::move(as_warnings(diagnostics_of(coordinator().ranks())), std::back_inserter(header.warnings));
  return header;
}

FlowEnd PointRunner::describe(const EndOrder& end) {
  const RankInfo& rank_info = coordinator().ranks()[end.rank];
  const DeviceInfo& device = rank_info.ports[end.port_index].info;
  return {end.rank, rank_info.host.hostname, device.name, device.port};
}

// A point that repeats an earlier one asks only for what would otherwise differ, since many a value in force
// follows from others and may not be given.
PreparedPoint PointRunner::prepare(Point point, const Settings& settings) {
  for (;;) {
    PreparedPoint prepared = prepare_as_asked(point, settings);
    if (prepared.result.status == Status::skipped) return prepared;
    const auto is_to_ask = [&](const auto& earlier) {
      const Axis* axis = find_axis(earlier.first);
      const Value* now = prepared.result.params.find(earlier.first);
      return axis != nullptr && point.benchmark->takes(*axis) && axis->accepts(earlier.second) &&
             earlier.second != automatic && point.values.find(earlier.first) == nullptr && now != nullptr &&
             *now != earlier.second;
    };
    const auto differing = std::ranges::find_if(point.in_force.items, is_to_ask);
    if (differing == point.in_force.items.end()) return prepared;
    point.values.items.push_back(*differing);
  }
}

PreparedPoint PointRunner::prepare_as_asked(const Point& point, const Settings& settings) {
  coordinator().note_progress();
  const auto& ranks = coordinator().ranks();
  const Benchmark& benchmark = *point.benchmark;
  if (benchmark.traffic == Traffic::scan) {
    throw UsageError(
        fmt::format("'{0}' plans its own rounds, so it cannot be part of a suite; give 'rdmabench run {0}'",
                    benchmark.name));
  }
  const Params requested = point.requested();
  PreparedPoint prepared{.result = {.name = point.name,
                                    .benchmark = benchmark.name,
                                    .axes = point.axes,
                                    .params = requested.values()},
                         .is_pattern = is_pattern(benchmark.traffic),
                         .asked_mtu = requested.given("mtu")};
  PointResult& result = prepared.result;
  auto& flows = prepared.order.flows;
  try {
    flows = lay_out_flows(ranks, benchmark.traffic, requested);
    result.path = std::ranges::any_of(flows, [&](const FlowOrder& flow) { return is_loopback(flow, ranks); })
                      ? "loopback"
                      : "wire";
    fit(point, settings, prepared);
  } catch (const Unsupported& reason) {
    result.status = Status::skipped;
    result.reason = reason.what();
  }
  for (const FlowOrder& flow : flows) {
    result.flows.push_back({describe(flow.source), describe(flow.target)});
    if (flow.background) result.flows.back().role = flow.probe ? "probe" : "background";
  }
  return prepared;
}

void PointRunner::fit(const Point& point, const Settings& settings, PreparedPoint& prepared) {
  const auto& ranks = coordinator().ranks();
  const auto ports = ports_in_use(*point.benchmark);
  Order& order = prepared.order;
  if (point.benchmark->traffic == Traffic::chain && ranks.size() < 3)
    throw Unsupported("a relay needs a rank between the two ends; add --via, or --ranks 3");
  Params params = resolve(point, settings, ports, client_hosts(ranks, settings));
  Params background;
  if (params.number("background") > 0) {
    if (point.benchmark->also_alone) {
      Params alone = params;
      prepared.alone = order;
      place_threads(prepared.alone->flows, alone, settings, ranks);
      prepared.alone->params = alone.values();
    }
    background = resolve_background(params, settings, ports);
    add_background_flows(order.flows, ranks, params);
  }
  Params probe;
  if (params.has("probe") && params.flag("probe")) {
    probe = resolve_probe(params, settings, ports);
    order.probe_params = probe.values();
    add_probe_flow(order.flows);
  }
  prepared.warnings = place_threads(order.flows, params, settings, ranks, background, probe);
  for (const std::string& doubt : warnings_about(point, params)) prepared.warnings.push_back(doubt);
  order.params = params.values();
  order.background_params = background.values();
  const Workload workload(params);
  if (measures_latency(workload.loop))
    prepared.result.latency_kind = workload.loop == Loop::ping_pong ? "half_round_trip" : "round_trip";
  // rdma_cm picks its own, which is known only once connected.
  if (workload.rdma_cm && workload.reliable() && ports.front().protocol != "iwarp") params.erase("mtu");
  prepared.result.params = params.values();
}

Measurement PointRunner::measure(Order order, uint64_t seed) {
  check_interrupt();
  order.seed = seed;
  const Workload workload{Params(order.params)};
  const std::vector<RankReport> reports = coordinator().run(order);
  Measurement measurement = tally_reports(workload, order, reports, coordinator().ranks());
  std::ranges::copy(nodes_in_force(order, reports).items, std::back_inserter(measurement.params.items));
  for (const std::string& warning : as_warnings(rising_counters(measurement, to_text(workload.transport))))
    measurement.warnings.push_back(warning);
  overhead_.add_to(measurement, workload, std::ranges::count(order.flows, false, &FlowOrder::background));
  return measurement;
}

void PointRunner::check_payload(Measurement& measurement, Order timed, uint64_t seed, bool is_first) {
  timed.seed = seed;
  CheckRun check(timed, measurement.repetition, is_first, coordinator().ranks(), room_for_checks_);
  // What a soak has seen is kept.
  std::optional<InterruptHold> hold;
  if (check.is_soak()) hold.emplace(false);
  while (const auto order = check.next()) {
    try {
      check.take(coordinator().run(*order));
    } catch (const Unsupported&) {
      if (!check.use_less_memory()) throw;
    } catch (const Failure& failure) {
      if (!check.is_soak()) throw;
      throw Failure(fmt::format("{}. Before that, this part of the soak had found {} messages right",
                                failure.what(), check.checked()));
    }
  }
  check.add_to(measurement);
}

Measurement PointRunner::attempt(const PreparedPoint& point, uint64_t seed) {
  const auto alone = point.alone ? std::optional(measure(*point.alone, ~seed)) : std::nullopt;
  Measurement measurement = measure(point.order, seed);
  if (alone) add_slowdown(measurement.repetition.total.metrics, alone->repetition.total.metrics);
  if (point.is_pattern) add_pattern_figures(measurement, point.order);
  const auto negotiated = Params(measurement.params).given("mtu");
  if (point.asked_mtu && negotiated && *point.asked_mtu != *negotiated)
    throw Unsupported(fmt::format("rdma_cm takes the route's MTU, {}; leave out --mtu or -R", *negotiated));
  return measurement;
}

Measurement PointRunner::repeat(const PreparedPoint& point, uint64_t seed, bool is_first,
                                const RetryPolicy& retries) {
  std::vector<SetAside> set_aside;
  std::vector<std::string> warnings = point.warnings;
  Measurement measurement = attempt(point, seed);
  while (retries && can_be_retried(point.order) && retries(measurement.repetition.total.was_disturbed())) {
    std::ranges::remove_copy_if(measurement.warnings, std::back_inserter(warnings), tells_of_descheduling);
    set_aside.push_back(as_set_aside(std::move(measurement), point.result));
    measurement = attempt(point, mix_bits(seed + set_aside.size()));
  }
  measurement.set_aside = std::move(set_aside);
  check_payload(measurement, point.order, seed, is_first);
  for (const std::string& warning : warnings) add_once(measurement.warnings, warning);
  return measurement;
}

}  // namespace rdmabench
