#include "tools/fleet/round_meter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/counter_kinds.hpp"
#include "common/error.hpp"
#include "common/interrupt.hpp"
#include "common/pattern.hpp"
#include "common/text.hpp"
#include "harness/plan/resolver.hpp"
#include "harness/run/check_run.hpp"
#include "harness/run/flows.hpp"
#include "harness/run/path_trial.hpp"
#include "harness/run/payload_memory.hpp"
#include "harness/run/placement.hpp"
#include "harness/run/tally.hpp"
#include "tools/fleet/rail_load.hpp"

namespace rdmabench::fleet {
namespace {

// A port has dozens of counters, which for thousands of ports would be most of the file.
void keep_what_rose(std::vector<PortCounters>& ports) {
  for (PortCounters& port : ports) {
    for (CounterChanges* changes : {&port.port_counters, &port.hw_counters}) {
      std::erase_if(*changes, [](const auto& counter) {
        return counter.second == 0 || kind_of_counter(counter.first) == CounterKind::traffic;
      });
    }
  }
  std::erase_if(
      ports, [](const PortCounters& port) { return port.port_counters.empty() && port.hw_counters.empty(); });
}

double median_of(const std::vector<Tally>& tallies, const std::string& metric) {
  std::vector<double> values;
  values.reserve(tallies.size());
  for (const Tally& tally : tallies) values.push_back(tally.metrics.at(metric).value());
  return median(values);
}

// The two directions ran one after the other, so a rate is the mean of their sums.
Tally total_of_flows(const std::vector<Tally>& flows, const Histogram& latencies) {
  Tally total{.metrics = histogram_metrics(latencies)};
  for (const Tally& flow : flows) {
    total.operations += flow.operations;
    total.seconds = std::max(total.seconds, 2 * flow.seconds);
    if (flow.verified_bytes) total.verified_bytes = total.verified_bytes.value_or(0) + *flow.verified_bytes;
    if (flow.checked_messages)
      total.checked_messages = total.checked_messages.value_or(0) + *flow.checked_messages;
    total.descheduled_seconds = std::max(total.descheduled_seconds, flow.descheduled_seconds);
    for (const char* rate : {"ops_per_second", "bits_per_second"}) {
      if (flow.metrics.contains(rate))
        total.metrics[rate] = total.metrics[rate].value_or(0) + *flow.metrics.at(rate) / 2;
    }
  }
  return total;
}

std::function<Params(const std::vector<Capabilities>&)> resolver_of(const PlannedPoint& planned) {
  return [&planned](const auto& ports) {
    for (Point point = planned.point;;) {
      Params params = resolve(point, *planned.settings, ports);
      if (!point.ask_as_earlier(params.values())) return params;
    }
  };
}

}  // namespace

// One quantity between one pair.
struct RoundMeter::Trial {
  Reading* reading = nullptr;
  std::array<Order, 2> orders;  // by direction
  std::array<std::vector<Tally>, 2> tallies;
  std::vector<PortCounters> counters;
  std::optional<CheckRun> check;  // of the repetition that has just been timed
  Measurement measured;
  Status status = Status::ok;
  std::string cause;
};

std::vector<Quantity> quantities_of(const SweepPlan& plan) {
  std::vector<Quantity> quantities;
  for (const PlannedPoint& planned : plan.points) {
    const Params requested = planned.point.requested();
    const bool is_rate = planned.point.benchmark->kernel.pick(requested).latency == Latency::none;
    if (is_rate && requested.number("size") == 0)
      throw UsageError("a scan judges the bits that a pair carries, so it needs a --size above 0");
    // With half a mebibyte under way, a link of 800 Gb/s stays full for a round trip of 5 us.
    const int64_t size = requested.number("size");
    const bool fills_link =
        is_rate && size >= 64 * kibibyte && size * requested.given("depth").value_or(16) >= 512 * kibibyte;
    const auto iterations = planned.settings->iterations;
    quantities.push_back({planned.point.name, is_rate ? "bits_per_second" : "latency_p50_ns", is_rate,
                          fills_link, iterations && *iterations < 100});
  }
  return quantities;
}

RoundMeter::RoundMeter(Coordinator& coordinator, const Nodes& nodes, const SweepPlan& plan, uint64_t seed)
    : coordinator_(coordinator), nodes_(nodes), plan_(plan), seed_(seed) {}

void RoundMeter::open_gpus() {
  std::map<int, std::set<GpuRequest>> requests;
  for (const PlannedPoint& planned : plan_.points) {
    for (const bool at_target : {false, true}) {
      const std::string memory = memory_of(planned.point.requested(), at_target);
      if (!find_memory_kind(memory).is_on_gpu()) continue;
      for (const Node& node : nodes_) requests[node.rank].insert({node.port_index, memory});
    }
  }
  if (requests.empty()) return;
  coordinator_.open_gpus(requests);
  for (const PlannedPoint& planned : plan_.points) {
    std::optional<std::string> cause;
    for (size_t node = 0; node < nodes_.size(); ++node) {
      // Each node with the next of another rank. Nothing is sent, so they need not reach each other.
      size_t other = (node + 1) % nodes_.size();
      while (other != node && nodes_[other].rank == nodes_[node].rank) other = (other + 1) % nodes_.size();
      Reading reading{{node, other}};
      Trial trial = trial_of(reading, resolver_of(planned));
      require_gpus(*planned.settings, trial);
      if (trial.status != Status::failed) {
        cause.reset();
        break;
      }
      cause = cause.value_or(trial.cause);
    }
    if (cause) throw UsageError(*cause);
  }
}

// A GPU that cannot be used is a finding about its host, and no reason to end the scan.
void RoundMeter::require_gpus(const Settings& settings, Trial& trial) const {
  if (trial.status != Status::ok || cpu_reaches_payload(Params(trial.orders[0].groups.front().params)))
    return;
  try {
    for (Order copy : trial.orders) place_threads(copy, settings, coordinator_.ranks());
  } catch (const UsageError& problem) {
    std::tie(trial.status, trial.cause) = std::pair(Status::failed, problem.what());
  } catch (const Unsupported& reason) {
    std::tie(trial.status, trial.cause) = std::pair(Status::skipped, reason.what());
  }
}

std::vector<Reading> RoundMeter::measure(const Round& round, int number, ResultFile& file) {
  const std::vector<Quantity> quantities = quantities_of(plan_);
  std::vector<Reading> readings;
  readings.reserve(round.pairs.size());
  for (const Pair& pair : round.pairs)
    readings.push_back({pair, std::vector<std::optional<double>>(quantities.size())});
  for (size_t index = 0; index < quantities.size(); ++index) {
    const PlannedPoint& planned = plan_.points[index];
    const Quantity& quantity = quantities[index];
    std::vector<Trial> trials = prepare(planned, readings);
    std::vector<Histogram> latencies(planned.settings->repetitions);
    for (Histogram& pooled : latencies) {
      for (const size_t direction : {0, 1}) run(trials, direction, pooled);
    }
    for (const Trial& trial : trials) {
      if (trial.status == Status::failed) trial.reading->failure = trial.cause;
      if (trial.status != Status::ok) continue;
      const auto [low, high] = std::minmax(
          {median_of(trial.tallies[0], quantity.metric), median_of(trial.tallies[1], quantity.metric)});
      trial.reading->values[index] = quantity.higher_is_better ? low : high;
    }
    PointResult point{.name = fmt::format("{}/round:{}", quantity.name, number),
                      .benchmark = planned.point.benchmark->name,
                      .axes = planned.point.axes,
                      .params = planned.point.requested().values()};
    const auto first = std::ranges::find(trials, Status::ok, &Trial::status);
    if (first != trials.end()) point.params = first->orders[0].groups.front().params;
    for (NamedValues* values : {&point.axes, &point.params})
      values->items.emplace_back("round", int64_t{number});
    point.params.items.emplace_back("phase", round.follows_up ? "follow-up" : "scan");
    if (!quantity.higher_is_better)
      point.latency_kind = fetches(planned.point.requested()[axis::op]) ? "round_trip" : "half_round_trip";
    write(std::move(point), trials, latencies, file);
  }
  return readings;
}

std::vector<bool> RoundMeter::reach(const std::vector<Pair>& pairs, const CoordinatorOptions& options) {
  const std::map<int, std::string> gone = coordinator_.dropouts();
  std::vector<Reading> readings(pairs.size());
  std::vector<Trial> trials;
  for (size_t index = 0; index < pairs.size(); ++index) {
    const Pair& pair = readings[index].pair = pairs[index];
    Trial& trial = trials.emplace_back(
        trial_of(readings[index], [&](const auto& ports) { return trial_params(ports, options); }));
    if (gone.contains(nodes_[pair.first].rank) || gone.contains(nodes_[pair.second].rank))
      trial.status = Status::failed;
  }
  place({}, trials, 0);
  Histogram unused;
  run(trials, 0, unused);
  std::vector<bool> reached;
  reached.reserve(trials.size());
  // A pair that cannot be tried is left to the scan, which will say why.
  for (const Trial& trial : trials) reached.push_back(trial.status != Status::failed);
  return reached;
}

RoundMeter::Trial RoundMeter::trial_of(Reading& reading, const Resolve& resolve_on) const {
  const auto& ranks = coordinator_.ranks();
  coordinator_.note_progress();
  Trial trial{.reading = &reading};
  const std::array ends = {&nodes_[reading.pair.first], &nodes_[reading.pair.second]};
  std::vector<Capabilities> ports;
  for (const size_t direction : {0, 1}) {
    const Node& from = *ends[direction];
    const Node& to = *ends[1 - direction];
    ports.push_back(ranks[from.rank].ports[from.port_index].capabilities);
    trial.orders[direction].flows = {lone_flow({.rank = from.rank, .port_index = from.port_index},
                                               {.rank = to.rank, .port_index = to.port_index}, ranks)};
  }
  try {
    const Params params = resolve_on(ports);
    for (Order& order : trial.orders) {
      order.groups = {{params.values()}};
      // A scan has no end that is this host's, so --peer-memory is for each flow's target.
      order.flows.front().source.memory = memory_of(params, false);
      order.flows.front().target.memory = memory_of(params, true);
    }
  } catch (const Unsupported& reason) {
    trial.status = Status::skipped;
    trial.cause = reason.what();
  }
  return trial;
}

// A pair that has failed once is left alone for the rest of the round, so it costs one timeout.
std::vector<RoundMeter::Trial> RoundMeter::prepare(const PlannedPoint& planned,
                                                   std::vector<Reading>& readings) {
  const Resolve resolve_on = resolver_of(planned);
  const bool loads_all_rails = planned.point.requested()[axis::all_rails];
  std::vector<Trial> trials;
  for (Reading& reading : readings) {
    if (reading.failure) continue;
    Trial& trial = trials.emplace_back(trial_of(reading, resolve_on));
    require_gpus(*planned.settings, trial);
    if (!loads_all_rails || trial.status != Status::ok) continue;
    for (const Pair& rail : other_rails(nodes_, reading.pair)) {
      Reading unused{rail};
      Trial load = trial_of(unused, resolve_on);
      require_gpus(*planned.settings, load);
      if (load.status != Status::ok) continue;
      for (const size_t direction : {0, 1}) add_rail(trial.orders[direction], load.orders[direction]);
    }
  }
  for (const size_t direction : {0, 1}) place(*planned.settings, trials, direction);
  return trials;
}

// All pairs together, since ranks may share a host's CPUs.
void RoundMeter::place(const Settings& settings, std::vector<Trial>& trials, size_t direction) {
  std::vector<Trial*> ready;
  std::vector<FlowOrder> flows;
  for (Trial& trial : trials) {
    if (trial.status != Status::ok) continue;
    for (const FlowOrder& flow : trial.orders[direction].flows) add_flow(flows, flow.source, flow.target);
    ready.push_back(&trial);
  }
  if (ready.empty()) return;
  const auto skip_all = [&](const std::exception& reason) {
    for (Trial* trial : ready)
      std::tie(trial->status, trial->cause) = std::pair(Status::skipped, reason.what());
  };
  try {
    Order together{{ready.front()->orders[direction].groups.front()}, std::move(flows)};
    warn(place_threads(together, settings, coordinator_.ranks()));
    auto placed = together.flows.begin();
    for (Trial* trial : ready) {
      for (FlowOrder& flow : trial->orders[direction].flows) {
        flow.source = placed->source;
        flow.target = (placed++)->target;
      }
    }
  } catch (const Unsupported& reason) {
    skip_all(reason);
  } catch (const UsageError& reason) {
    // Each pair fits its GPUs, but those that share one do not.
    skip_all(reason);
  }
}

void RoundMeter::run(std::vector<Trial>& trials, size_t direction, Histogram& latencies) {
  check_interrupt();
  std::vector<Trial*> running;
  std::vector<Order> orders;
  for (Trial& trial : trials) {
    if (trial.status != Status::ok) continue;
    running.push_back(&trial);
    orders.emplace_back(trial.orders[direction]).seed = seed_ = mix_bits(seed_ + 1);
  }
  if (orders.empty()) return;
  std::vector<std::string> left_out;
  const std::vector<GroupOutcome> outcomes = run_without_broken_rails(coordinator_, orders, left_out);
  warn(left_out);
  for (size_t index = 0; index < orders.size(); ++index) {
    Trial& trial = *running[index];
    trial.orders[direction] = orders[index];
    trial.status = outcomes[index].status;
    trial.cause = outcomes[index].cause;
    if (trial.status != Status::ok) continue;
    coordinator_.note_progress();
    std::vector<RankInfo> ends;
    for (const int rank : orders[index].ranks())
      ends.push_back({.host = {.hostname = coordinator_.ranks()[rank].host.hostname},
                      .machine = coordinator_.ranks()[rank].machine,
                      .ports = {{}}});
    try {
      trial.measured = tally_reports(orders[index], outcomes[index].reports, ends);
      trial.check.emplace(orders[index], trial.measured.repetition, trial.tallies[direction].empty(),
                          coordinator_.ranks(), room_for_checks_);
    } catch (const Failure& failure) {
      std::tie(trial.status, trial.cause) = std::pair(Status::failed, failure.what());
    }
  }
  while (check_payloads(running)) check_interrupt();
  for (Trial* trial : running) {
    if (trial->status != Status::ok) continue;
    Measurement measured = std::exchange(trial->measured, {});
    std::exchange(trial->check, {})->add_to(measured);
    for (Placement& thread : measured.placement) {
      if (thread.gpu) note_gpu(std::move(thread));
    }
    trial->tallies[direction].push_back(std::move(measured.repetition.total));
    for (const Histogram& own : measured.latencies) latencies.merge(own);
    keep_what_rose(measured.counters);
    std::ranges::move(measured.counters, std::back_inserter(trial->counters));
    warn(measured.warnings);
  }
}

// One step of each pair's check run. False once they are all over.
bool RoundMeter::check_payloads(const std::vector<Trial*>& trials) {
  std::vector<Trial*> running;
  std::vector<Order> orders;
  for (Trial* trial : trials) {
    auto order = trial->status == Status::ok ? trial->check->next() : std::nullopt;
    if (!order) continue;
    running.push_back(trial);
    orders.push_back(std::move(*order));
  }
  if (orders.empty()) return false;
  const std::vector<GroupOutcome> outcomes = coordinator_.run_apart(orders);
  for (size_t index = 0; index < orders.size(); ++index) {
    Trial& trial = *running[index];
    if (outcomes[index].status == Status::skipped && trial.check->use_less_memory()) continue;
    trial.status = outcomes[index].status;
    trial.cause = outcomes[index].cause;
    try {
      if (trial.status == Status::ok) trial.check->take(outcomes[index].reports);
    } catch (const Failure& failure) {
      std::tie(trial.status, trial.cause) = std::pair(Status::failed, failure.what());
    }
  }
  return true;
}

Flow RoundMeter::flow_between(size_t from, size_t to) const {
  const auto end_at = [](const Node& node) {
    return FlowEnd{node.rank, node.host, node.device.name, node.device.port};
  };
  return {end_at(nodes_[from]), end_at(nodes_[to])};
}

void RoundMeter::write(PointResult point, std::vector<Trial>& trials, const std::vector<Histogram>& latencies,
                       ResultFile& file) {
  const PointResult blank = point;
  std::vector<Measurement> measurements(latencies.size());
  point.path = "wire";
  for (Trial& trial : trials) {
    const Pair& pair = trial.reading->pair;
    const std::vector flows = {flow_between(pair.first, pair.second), flow_between(pair.second, pair.first)};
    if (trial.status != Status::ok) {
      PointResult own = blank;
      own.name += fmt::format("/pair:{}-{}", pair.first, pair.second);
      own.flows = flows;
      file.begin_point(points_written_, std::move(own));
      file.end_point(points_written_++, trial.status, trial.cause);
      continue;
    }
    if (is_loopback(trial.orders[0].flows.front(), coordinator_.ranks())) point.path = "loopback";
    point.flows.insert(point.flows.end(), flows.begin(), flows.end());
    for (size_t repetition = 0; repetition < measurements.size(); ++repetition) {
      for (std::vector<Tally>& tallies : trial.tallies)
        measurements[repetition].repetition.flows.push_back(std::move(tallies[repetition]));
    }
    std::ranges::move(trial.counters, std::back_inserter(measurements.back().counters));
  }
  measurements.back().placement = std::exchange(on_gpus_, {});
  measurements.back().warnings = std::exchange(warnings_, {});
  if (point.flows.empty()) return;
  file.begin_point(points_written_, std::move(point));
  for (size_t repetition = 0; repetition < measurements.size(); ++repetition) {
    Measurement& measurement = measurements[repetition];
    measurement.repetition.total = total_of_flows(measurement.repetition.flows, latencies[repetition]);
    if (blank.latency_kind) measurement.latencies = {latencies[repetition]};
    file.add(points_written_, measurement);
  }
  file.end_point(points_written_++, Status::ok);
}

// One thread stands for all that a rank has on a GPU.
void RoundMeter::note_gpu(Placement thread) {
  const auto is_alike = [&](const Placement& known) {
    return known.rank == thread.rank && known.gpu == thread.gpu;
  };
  if (std::ranges::none_of(on_gpus_, is_alike)) on_gpus_.push_back(std::move(thread));
}

// Each host may have its own wording of the same warning.
void RoundMeter::warn(const std::vector<std::string>& warnings) {
  constexpr size_t most_warnings = 16;
  for (const std::string& warning : warnings) {
    if (warnings_.size() < most_warnings) add_once(warnings_, warning);
  }
}

}  // namespace rdmabench::fleet
