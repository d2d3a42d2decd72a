#include "tools/node/trial_meter.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "common/clock.hpp"
#include "common/error.hpp"
#include "common/pattern.hpp"
#include "harness/plan/resolver.hpp"
#include "harness/run/flows.hpp"
#include "harness/run/overhead.hpp"
#include "harness/run/payload_memory.hpp"
#include "harness/run/placement.hpp"

namespace rdmabench::node {
namespace {

// A few ports with this much at each end outgrow the cache that a NIC writes to, and so reach the memory.
constexpr int64_t working_set_for_memory = 32 * mebibyte;

// By how much a repetition might have been faster with CPUs to spare.
double headroom_of(const Measurement& measurement, const Order& order) {
  if (Clock::get().driver != nullptr) return 1;
  const auto busy = measurement.overhead.find("sender_busy_share");
  const bool is_crowded =
      std::ranges::any_of(order.flows, [](const FlowOrder& flow) { return flow.source.crowded; });
  double lost = 0;
  for (const Tally& flow : measurement.repetition.flows)
    lost = std::max(lost, flow.descheduled_seconds.value_or(0) / flow.seconds);
  if (is_crowded || lost >= 1 || (busy != measurement.overhead.end() && busy->second >= cpu_bound_share))
    return INFINITY;
  return 1 / (1 - lost);
}

// The stores of a flow's source and target. The source of a READ is the end that is written to.
std::pair<size_t, size_t> stores_at_ends(const Path& path, const Point& point) {
  return fetches(point.requested()[axis::op]) ? std::pair(path.to, path.from) : std::pair(path.from, path.to);
}

// Cards of several models may need other values, and each is to run as it did alone.
void sort_into_groups(Order& order, const std::vector<NamedValues>& params) {
  std::vector<NamedValues> distinct;
  for (size_t index = 0; index < order.flows.size(); ++index) {
    FlowOrder& flow = order.flows[index];
    flow.index = index;
    flow.group = std::ranges::find(distinct, params[index].items, &NamedValues::items) - distinct.begin();
    if (flow.group == distinct.size()) distinct.push_back(params[index]);
    if (flow.group == order.groups.size()) order.groups.push_back({params[index], FlowRole::concurrent});
  }
  std::ranges::stable_sort(order.flows, {}, &FlowOrder::group);
}

}  // namespace

TrialMeter::TrialMeter(PointRunner& runner, const Layout& layout, const PlannedPoint& planned, uint64_t seed)
    : runner_(runner), layout_(layout), planned_(planned), seed_(seed) {}

PointResult TrialMeter::describe(const Trial& trial, bool is_planned) {
  const Point& point = planned_.point;
  PointResult result{
      .name = point.name, .benchmark = point.benchmark->name, .axes = point.axes, .path = "loopback"};
  const auto add_axis = [&](const char* name, const Value& value) {
    result.name += fmt::format("/{}:{}", name, to_text(value));
    result.axes.items.emplace_back(name, value);
  };
  std::vector<std::string> ports;
  for (const Path& path : trial) {
    const DeviceInfo& port = layout_.ports()[path.port];
    ports.push_back(fmt::format("{}.{}", port.name, port.port));
  }
  const Path& first = trial.front();
  const bool is_alone = trial.size() == 1;
  add_axis("ports", is_planned && !is_alone ? "all" : fmt::to_string(fmt::join(ports, "+")));
  add_axis("from", is_alone ? layout_.stores()[first.from].name : layout_.kind_of(first));
  add_axis("to", is_alone ? layout_.stores()[first.to].name : layout_.kind_of(first));
  const int64_t round = ++rounds_[result.name];
  add_axis("round", round);
  result.params.items = {{"round", round}, {"phase", is_planned && round == 1 ? "scan" : "follow-up"}};
  return result;
}

Point TrialMeter::point_for(const Trial& trial, const Path& path) const {
  Point point = planned_.point;
  Params values(point.values);
  // With several paths the params have the kind, and each end its own GPU.
  const auto memory_of = [&](size_t store) {
    const std::string& name = layout_.stores()[store].name;
    return !layout_.stores()[store].gpu ? "host" : trial.size() == 1 ? name : name.substr(0, name.find(':'));
  };
  if (layout_.gpu_on(path)) {
    const auto [at_source, at_target] = stores_at_ends(path, point);
    values.set(axis::memory, memory_of(at_source));
    values.set(axis::peer_memory, memory_of(at_target));
  } else if (trial.size() > 1 && !values.given(axis::working_set) &&
             16 * values[axis::size] <= working_set_for_memory && values[axis::size] >= 64 * kibibyte) {
    values.set(axis::working_set, working_set_for_memory);
  }
  point.values = values.values();
  return point;
}

// Throws Unsupported.
void TrialMeter::prepare(const Trial& trial, PreparedPoint& prepared) {
  const std::vector<RankInfo>& ranks = runner_.coordinator().ranks();
  Order& order = prepared.order;
  std::vector<NamedValues> params;
  for (const Path& path : trial) {
    const auto end_in = [&](size_t store) {
      const Store& own = layout_.stores()[store];
      return EndOrder{.port_index = path.port, .memory = own.gpu ? own.name : "host"};
    };
    const auto [at_source, at_target] = stores_at_ends(path, planned_.point);
    add_flow(order.flows, end_in(at_source), end_in(at_target));
    order.flows.back().source.reads_counters = true;
    params.push_back(
        resolve(point_for(trial, path), *planned_.settings, {ranks.front().ports[path.port].capabilities})
            .values());
  }
  order.groups = {{params.front()}};
  // A port that goes down then fails its own paths, and does not end the run.
  order.apart = true;
  open_gpus(runner_.coordinator(), {&order, 1});
  try {
    prepared.warnings = place_threads(order, *planned_.settings, ranks);
  } catch (const UsageError& problem) {
    // One GPU that is full or does not open must not keep the others from being checked.
    throw Unsupported(problem.what());
  }
  // The findings say when the CPUs may be the limit, and a driven clock does not count them at all.
  std::erase_if(prepared.warnings, [](const std::string& text) { return text.starts_with("busy threads"); });
  for (size_t index = 0; index < trial.size(); ++index) {
    FlowOrder& flow = order.flows[index];
    const auto [at_source, at_target] = stores_at_ends(trial[index], planned_.point);
    for (const auto& [end, store] : {std::pair(&flow.source, at_source), {&flow.target, at_target}}) {
      if (!layout_.stores()[store].gpu) end->memory_node = layout_.stores()[store].numa_node;
      end->leeway = std::min(end->leeway, Leeway::within_node);
    }
  }
  Params in_force(order.groups.front().params);
  in_force.set(axis::memory_node, order.flows.front().source.memory_node);
  in_force.set(axis::peer_memory_node, order.flows.front().target.memory_node);
  order.groups.front().params = in_force.values();
  sort_into_groups(order, params);
}

Reading TrialMeter::measure(const Trial& trial, bool is_planned, ResultFile& file) {
  PreparedPoint prepared{.result = describe(trial, is_planned)};
  Reading reading;
  try {
    prepare(trial, prepared);
  } catch (const Unsupported& reason) {
    reading = {Status::skipped, reason.what()};
  }
  PointResult& point = prepared.result;
  const NamedValues params = reading.status == Status::ok
                                 ? prepared.order.groups.front().params
                                 : point_for(trial, trial.front()).requested().values();
  point.params.items.insert(point.params.items.begin(), params.items.begin(), params.items.end());
  const std::vector<FlowOrder>& flows = prepared.order.flows;
  for (const FlowOrder& flow : flows) {
    const DeviceInfo& port = layout_.ports()[flow.source.port_index];
    const FlowEnd end{0, runner_.coordinator().ranks().front().host.hostname, port.name, port.port};
    point.flows.push_back(
        {end, end, flow.group == 0 ? std::nullopt : std::optional<std::string>("background")});
  }
  const size_t position = points_written_++;
  file.begin_point(position, point);
  std::vector<std::vector<double>> rates(trial.size());
  std::vector<double> totals;
  std::vector<double> totals_at_most;
  try {
    for (int count = 0; count < planned_.settings->repetitions && reading.status == Status::ok; ++count) {
      // Each path has had its check run alone, before any runs with others.
      const Measurement measured =
          runner_.repeat(prepared, seed_ = mix_bits(seed_ + 1), count == 0 && trial.size() == 1);
      file.add(position, measured);
      double& total = totals.emplace_back();
      for (size_t flow = 0; flow < flows.size(); ++flow)
        total += rates[flows[flow].index].emplace_back(
            measured.repetition.flows[flow].metrics.at("bits_per_second").value());
      totals_at_most.push_back(total * headroom_of(measured, prepared.order));
    }
  } catch (const Unsupported& reason) {
    reading = {Status::skipped, reason.what()};
  } catch (const Failure& failure) {
    reading = {Status::failed, failure.what()};
  }
  if (reading.status != Status::ok) {
    file.end_point(position, reading.status, reading.cause);
    return reading;
  }
  file.end_point(position, Status::ok);
  for (const std::vector<double>& own : rates) reading.rates.push_back(median(own));
  std::ranges::sort(totals_at_most);
  reading.headroom = totals_at_most[totals_at_most.size() / 2] / median(totals);
  return reading;
}

}  // namespace rdmabench::node
