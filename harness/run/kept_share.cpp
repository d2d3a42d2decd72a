#include "harness/run/kept_share.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "common/clock.hpp"
#include "common/counter_kinds.hpp"
#include "common/text.hpp"
#include "harness/run/tally.hpp"

namespace rdmabench {
namespace {

// Of the victim's phase, for which a neighbour must have been at work.
constexpr double least_overlap = 0.9;
constexpr double least_rnr_wait = 0.5;

std::optional<double> figure_in(const Tally& tally, const std::string& metric) {
  const auto found = tally.metrics.find(metric);
  return found == tally.metrics.end() ? std::nullopt : found->second;
}

// An open loop keeps its rate long after its latency has gone, so the worse of the two counts.
std::optional<double> share_kept(const Tally& beside, const Tally& alone) {
  std::optional<double> least;
  const auto take = [&](std::optional<double> above, std::optional<double> below) {
    if (above && below > 0) least = std::min(*above / *below, least.value_or(*above / *below));
  };
  take(figure_in(beside, "ops_per_second"), figure_in(alone, "ops_per_second"));
  take(figure_in(alone, "latency_p50_ns"), figure_in(beside, "latency_p50_ns"));
  return least;
}

// Hyperthreads of one core slow each other, although neither is ever kept from running.
bool victim_shares_a_core(const Order& order, const std::vector<RankInfo>& ranks) {
  std::set<std::pair<std::string, int>> near_victim;  // by machine and CPU; the victim's flows come first
  for (const FlowOrder& flow : order.flows) {
    const Workload workload{Params(order.groups[flow.group].params)};
    for (const Role role : {Role::source, Role::target}) {
      if (!workload.runs(role)) continue;
      const RankInfo& rank = ranks[flow.end(role).rank];
      for (const int cpu : flow.end(role).cpus) {
        if (flow.group > 0 && near_victim.contains({rank.machine, cpu})) return true;
        if (flow.group > 0) continue;
        for (const int sibling : rank.topology.siblings_of(cpu)) near_victim.emplace(rank.machine, sibling);
      }
    }
  }
  return false;
}

bool threads_shared_cpus(const Order& order, const std::vector<RankInfo>& ranks) {
  // On a driven clock, CPU time shows in no figure.
  if (Clock::get().driver != nullptr) return false;
  const auto is_crowded = [](const FlowOrder& flow) { return flow.source.crowded || flow.target.crowded; };
  return std::ranges::any_of(order.flows, is_crowded) || victim_shares_a_core(order, ranks);
}

bool lost_its_cpu(const Tally& tally) {
  const std::chrono::duration<double> lost(tally.descheduled_seconds.value_or(0));
  return was_held_up(std::chrono::duration_cast<Duration>(lost), tally.seconds);
}

std::vector<std::string> doubts_about(const Measurement& beside, const Measurement& alone, const Order& order,
                                      const std::vector<RankInfo>& ranks) {
  const Tally& victim = beside.repetition.total;
  std::vector<std::string> doubts;
  const bool shared_cpus = threads_shared_cpus(order, ranks);
  if (shared_cpus) {
    doubts.emplace_back("threads shared CPUs or cores; give each thread a core of its own");
  } else if (lost_its_cpu(victim) || lost_its_cpu(alone.repetition.total)) {
    doubts.emplace_back(
        "the victim was kept from running; stop the other work on its CPU, or give --extra-time");
  }
  for (size_t index = order.measured_flows(); index < order.flows.size(); ++index) {
    if (order.groups[order.flows[index].group].role == FlowRole::probe) continue;
    const Tally& neighbour = beside.repetition.flows[index];
    const double needed = least_overlap * victim.seconds;
    if (neighbour.seconds < needed) {
      add_once(doubts,
               "the neighbour stopped well before the victim had emptied its queues; raise --duration");
    } else if (!shared_cpus && neighbour.seconds - neighbour.descheduled_seconds.value_or(0) < needed) {
      add_once(doubts,
               "the neighbour was kept from running; stop the other work on its CPU, or give --extra-time");
    }
    if (const auto wait = figure_in(neighbour, "rnr_wait_ratio"); wait && *wait < least_rnr_wait)
      add_once(doubts, "the neighbour's SENDs hardly waited for their RECVs; raise its rnr_hold");
  }
  if (figure_in(victim, "rnr_count") == 0)
    doubts.emplace_back(
        "no RNR counter of the victim's ports rose, so the neighbour may have caused no RNR NAK there");
  return doubts;
}

}  // namespace

bool provokes_rnr(const Order& order) {
  return std::ranges::any_of(order.groups, [](const FlowGroup& group) {
    return Workload(Params(group.params)).kernel->provokes_rnr;
  });
}

// A NAK is counted where it is sent and again where it arrives, so the counters are not added to each other.
void add_rnr_count(Measurement& measurement) {
  std::map<std::string, double> rises;
  for (const PortCounters& port : measurement.counters) {
    for (const auto& [name, change] : port.hw_counters) {
      if (change && counts_rnr(name)) rises[name] += static_cast<double>(*change);
    }
  }
  std::optional<double>& count = measurement.repetition.total.metrics["rnr_count"];
  for (const auto& [name, rise] : rises) count = std::max(count.value_or(0), rise);
}

void add_kept_share(Measurement& beside, const Measurement& alone, const Order& order,
                    const std::vector<RankInfo>& ranks) {
  const std::vector<std::string> doubts = doubts_about(beside, alone, order, ranks);
  for (const std::string& doubt : doubts) beside.warnings.push_back(std::string(share_withheld) + doubt);
  Tally& total = beside.repetition.total;
  const std::optional<double> share = share_kept(total, alone.repetition.total);
  total.metrics["raw_kept_ratio"] = share;
  total.metrics["kept_ratio"] = doubts.empty() ? share : std::nullopt;
}

}  // namespace rdmabench
