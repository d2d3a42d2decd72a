#include "harness/run/patterns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "common/counter_kinds.hpp"
#include "common/error.hpp"

namespace rdmabench {
namespace {

// The target of each rank.
std::vector<int> permuted_ranks(const std::string& pattern, uint64_t seed, int ranks) {
  std::vector<int> targets(ranks);
  std::iota(targets.begin(), targets.end(), 0);
  if (pattern == "random") {
    // Sattolo's shuffle, which leaves no rank in its place. std::shuffle would differ between libraries.
    std::mt19937_64 random(seed);
    for (int last = ranks - 1; last > 0; --last) std::swap(targets[last], targets[random() % last]);
    return targets;
  }
  if (pattern == "bisection" && ranks % 2 != 0)
    throw Unsupported(fmt::format("a bisection needs an even number of ranks, not {}", ranks));
  std::ranges::rotate(targets, targets.begin() + (pattern == "ring" ? 1 : ranks / 2));
  return targets;
}

// Nothing if no port has such a counter.
std::optional<double> rise_of_counters(const std::vector<PortCounters>& ports,
                                       bool (*counts)(const std::string&)) {
  std::optional<double> sum;
  for (const PortCounters& port : ports) {
    for (const CounterChanges* changes : {&port.port_counters, &port.hw_counters}) {
      for (const auto& [name, change] : *changes) {
        if (change && counts(name)) sum = sum.value_or(0) + static_cast<double>(*change);
      }
    }
  }
  return sum;
}

}  // namespace

std::vector<std::pair<int, int>> ranks_of_pattern(Traffic traffic, const Params& requested, int ranks) {
  // Each flow has a thread at each end, and the leader places them all.
  constexpr int most_for_all_to_all = 256;
  std::vector<std::pair<int, int>> pairs;
  if (traffic == Traffic::permutation) {
    for (const int target : permuted_ranks(requested[axis::pattern], requested[axis::pattern_seed], ranks))
      pairs.emplace_back(static_cast<int>(pairs.size()), target);
    return pairs;
  }
  if ((traffic == Traffic::all_to_all || traffic == Traffic::collective) && ranks > most_for_all_to_all) {
    throw Unsupported(
        fmt::format("all-to-all takes up to {} ranks, not {}; use permutation", most_for_all_to_all, ranks));
  }
  for (int source = 0; traffic == Traffic::collective && source < ranks; ++source) {
    for (int target = 0; target < ranks; ++target) {
      if (target != source) pairs.emplace_back(source, target);
    }
  }
  for (int other = 1; other < ranks; ++other) {
    if (traffic == Traffic::incast) pairs.emplace_back(other, 0);
    if (traffic == Traffic::outcast) pairs.emplace_back(0, other);
    for (int source = 0; traffic == Traffic::all_to_all && source < ranks; ++source)
      pairs.emplace_back(source, (source + other) % ranks);
  }
  return pairs;
}

void add_pattern_figures(Measurement& measurement, const Order& order) {
  Metrics& total = measurement.repetition.total.metrics;
  std::vector<double> rates;
  double slowest = HUGE_VAL;
  for (size_t flow = 0; flow < order.flows.size(); ++flow) {
    const Metrics& own = measurement.repetition.flows[flow].metrics;
    if (order.groups[order.flows[flow].group].role == FlowRole::probe) {
      for (const std::string name : {"latency_p50_ns", "latency_p99_ns", "latency_max_ns"})
        total["probe_" + name] = own.at(name);
    } else if (order.flows[flow].group == 0) {
      rates.push_back(*own.at("ops_per_second"));
      slowest = std::min(slowest, *own.at("bits_per_second"));
    }
  }
  total["slowest_flow_bits_per_second"] = slowest;
  total["fairness_ratio"] = fairness(rates);
  total["congestion_count"] = rise_of_counters(measurement.counters, [](const std::string& name) {
    return kind_of_counter(name) == CounterKind::congestion;
  });
  total["retransmission_count"] = rise_of_counters(measurement.counters, counts_retransmissions);
}

}  // namespace rdmabench
