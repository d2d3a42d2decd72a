#include "harness/run/point_runner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/clock.hpp"
#include "common/error.hpp"
#include "common/interrupt.hpp"
#include "common/pattern.hpp"
#include "common/text.hpp"
#include "harness/health/checks.hpp"
#include "harness/plan/resolver.hpp"
#include "harness/plan/warnings.hpp"
#include "harness/run/check_run.hpp"
#include "harness/run/diagnostics.hpp"
#include "harness/run/flow_groups.hpp"
#include "harness/run/flows.hpp"
#include "harness/run/kept_share.hpp"
#include "harness/run/overhead.hpp"
#include "harness/run/patterns.hpp"
#include "harness/run/payload_memory.hpp"
#include "harness/run/placement.hpp"
#include "harness/run/tally.hpp"

namespace rdmabench {
namespace {

// Threads that were planned to share CPUs always disturb each other, and a stream's series is one of a kind.
bool can_be_retried(const Order& order) {
  return !order.measured().kernel->is_one_series &&
         std::ranges::none_of(
             order.flows, [](const FlowOrder& flow) { return flow.source.crowded || flow.target.crowded; });
}

std::optional<std::string> latency_kind_of(const Workload& workload) {
  if (!workload.measures_latency()) return std::nullopt;
  return workload.kernel->latency == Latency::half_round_trip ? "half_round_trip" : "round_trip";
}

// rdma_cm picks its own MTU, which is known only once the QPs are connected.
NamedValues known_beforehand(const Workload& workload, const std::vector<RankInfo>& ranks) {
  Params params = workload.params;
  if (params[param::rdma_cm] && workload.reliable() &&
      ranks.front().ports.front().capabilities.protocol != "iwarp")
    params.erase(axis::mtu);
  return params.values();
}

// Any group's unreliable flows may overrun a port that they share with the others.
const Transport& least_reliable(const Order& order) {
  const auto transport = [](const FlowGroup& group) { return &transport_of(Params(group.params)); };
  return *transport(*std::ranges::min_element(
      order.groups, {}, [&](const FlowGroup& group) { return transport(group)->reliable; }));
}

bool has_neighbours(const Point& point) {
  return !point.concurrent.empty() || point.requested()[axis::background] > 0;
}

bool withholds_share(const std::string& warning) {
  return warning.starts_with(share_withheld);
}

bool was_disturbed(const Measurement& measurement) {
  return measurement.repetition.total.was_disturbed() ||
         std::ranges::any_of(measurement.warnings, [](const std::string& warning) {
           return withholds_share(warning) && tells_of_descheduling(warning);
         });
}

SetAside as_set_aside(Measurement measurement, PointResult point) {
  point.latencies = std::move(measurement.latencies);
  const Tally& total = measurement.repetition.total;
  return {total.was_disturbed() ? fmt::format("a thread was kept from running for {:.0f}% of the timed phase",
                                              100 * total.descheduled_seconds.value_or(0) / total.seconds)
                                : "a neighbour, or the victim while it was alone, was kept from running",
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
       std::ssize(topology.cpus), [&] { return ports_in_use(coordinator().ranks(), benchmark.traffic); },
       options_.ranks() - 1,
       [&] { return lists_only_ ? own_ports() : ports_in_use(coordinator().ranks(), benchmark.traffic); }});
}

const std::vector<Capabilities>& PointRunner::own_ports() {
  if (own_ports_) return *own_ports_;
  try {
    const Coordinator alone({.own = options_.own, .peer = options_.own, .paths = std::nullopt});
    return own_ports_.emplace(ports_in_use(alone.ranks(), Traffic::to_self));
  } catch (const std::runtime_error&) {
    // A host without a port can still list the points that every device has.
    return own_ports_.emplace();
  }
}

// The inline limit of the first transport, operation and way of posting that were asked for.
int64_t PointRunner::max_inline(const Benchmark& benchmark,
                                const std::map<std::string, std::string>& sweeps) {
  const auto first = [&](const AnyAxis& axis) {
    const auto asked = sweeps.find(axis);
    return to_text(asked == sweeps.end() ? axis.fallback : parse_sweep(axis, asked->second).front().value);
  };
  const PostApi api = first(axis::post_api) == "post-send" ? PostApi::post_send : PostApi::wr;
  int64_t lowest = INT64_MAX;
  for (const Capabilities& port : ports_in_use(coordinator().ranks(), benchmark.traffic)) {
    const bool is_named = sweeps.contains(axis::transport) && first(axis::transport) != "auto";
    const std::string transport = is_named ? first(axis::transport) : port.usual_transport().name;
    lowest = std::min(lowest, port.inline_limit(transport, api, first(axis::op).starts_with("send")));
  }
  return lowest;
}

Result PointRunner::describe_set_up() {
  Result header{.launch_id = options_.meet.launch_id, .rendezvous = coordinator().rendezvous_kind()};
  for (const RankInfo& rank_info : coordinator().ranks()) header.hosts.push_back(rank_info.host);
  header.warnings = coordinator().warnings();
  const Diagnostics diagnostics = diagnostics_of(coordinator().ranks());
  std::ranges::move(as_warnings(diagnostics), std::back_inserter(header.warnings));
  header.sections["doctor"] = doctor_section(diagnostics);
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
    const NamedValues& params = prepared.result.params;
    bool has_changed = point.ask_as_earlier(params);
    for (Point& group : point.concurrent)
      has_changed |= group.ask_as_earlier(group_params(params, group.name));
    if (!has_changed) return prepared;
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
                         .asked_mtu = requested.given(axis::mtu)};
  PointResult& result = prepared.result;
  auto& flows = prepared.order.flows;
  try {
    flows = lay_out_flows(ranks, benchmark.traffic, requested);
    result.path = std::ranges::any_of(flows, [&](const FlowOrder& flow) { return is_loopback(flow, ranks); })
                      ? "loopback"
                      : "wire";
    resolve_on_ports(point, settings, prepared);
  } catch (const Unsupported& reason) {
    result.status = Status::skipped;
    result.reason = reason.what();
    for (const Point& group : point.concurrent)
      add_group_params(result.params, group, group.requested().values());
  }
  if (settings.also_alone && has_neighbours(point)) {
    result.params.items.emplace_back(param::also_alone, true);
  } else if (settings.also_alone) {
    prepared.warnings.emplace_back(
        "--also-alone has no effect without --background, or a suite's other flows");
  }
  for (const FlowOrder& flow : flows) {
    result.flows.push_back({describe(flow.source), describe(flow.target)});
    if (flow.group == 0) continue;
    const FlowGroup& group = prepared.order.groups[flow.group];
    result.flows.back().role = group.role == FlowRole::probe ? "probe" : "background";
    if (group.role != FlowRole::concurrent) continue;
    result.flows.back().group = group.name;
    result.flows.back().latency_kind = latency_kind_of(Workload(Params(group.params)));
  }
  return prepared;
}

void PointRunner::resolve_on_ports(const Point& point, const Settings& settings, PreparedPoint& prepared) {
  const auto& ranks = coordinator().ranks();
  Order& order = prepared.order;
  Order alone = order;
  resolve_flow_groups(order, point, settings, ranks);
  open_gpus(coordinator(), {&order, 1});
  if ((point.benchmark->also_alone || settings.also_alone) && has_neighbours(point)) {
    require(!order.measured().kernel->is_one_series,
            "a series cannot be measured twice; leave out --also-alone");
    alone.groups = {order.groups.front()};
    alone.connects_first = order.connects_first;
    place_threads(alone, settings, ranks);
    prepared.alone = std::move(alone);
  }
  prepared.warnings = place_threads(order, settings, ranks);
  const Workload workload = order.measured();
  std::ranges::copy(warnings_about(point, workload), std::back_inserter(prepared.warnings));
  prepared.result.latency_kind = latency_kind_of(workload);
  prepared.result.params = known_beforehand(workload, ranks);
  for (size_t index = 0; index < point.concurrent.size(); ++index) {
    const Point& group = point.concurrent[index];
    const Workload other{Params(order.groups[index + 1].params)};
    add_group_params(prepared.result.params, group, known_beforehand(other, ranks));
    for (const std::string& warning : warnings_about(group, other))
      prepared.warnings.push_back(fmt::format("in '{}': {}", group.name, warning));
  }
}

Measurement PointRunner::measure(Order order, uint64_t seed) {
  check_interrupt();
  order.seed = seed;
  const Workload workload = order.measured();
  const std::vector<RankReport> reports = coordinator().run(order);
  Measurement measurement = tally_reports(order, reports, coordinator().ranks());
  std::ranges::copy(nodes_in_force(order, reports).items, std::back_inserter(measurement.params.items));
  const bool expects_rnr = provokes_rnr(order);
  if (expects_rnr) add_rnr_count(measurement);
  std::ranges::copy(as_warnings(rising_counters(measurement, least_reliable(order).name, expects_rnr)),
                    std::back_inserter(measurement.warnings));
  if (workload.kernel->own_cost)
    note_overhead(measurement, workload, order.measured_flows(), workload.kernel->own_cost(workload));
  note_busy_threads(measurement, order, reports);
  measurement.overhead["clock_cost_ns"] = Clock::get().cost_ns;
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
  if (alone) {
    add_slowdown(measurement.repetition.total.metrics, alone->repetition.total.metrics);
    add_kept_share(measurement, *alone, point.order, coordinator().ranks());
  }
  if (point.is_pattern) add_pattern_figures(measurement, point.order);
  const auto negotiated = Params(measurement.params).given(axis::mtu);
  if (point.asked_mtu && negotiated && *point.asked_mtu != *negotiated)
    throw Unsupported(fmt::format("rdma_cm takes the route's MTU, {}; leave out --mtu or -R", *negotiated));
  return measurement;
}

Measurement PointRunner::repeat(const PreparedPoint& point, uint64_t seed, bool is_first,
                                const RetryPolicy& retries) {
  std::vector<SetAside> set_aside;
  std::vector<std::string> warnings = point.warnings;
  Measurement measurement = attempt(point, seed);
  while (retries && can_be_retried(point.order) && retries(was_disturbed(measurement))) {
    std::erase_if(measurement.warnings, withholds_share);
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
