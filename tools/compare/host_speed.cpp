#include "tools/compare/host_speed.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <vector>

#include "common/statistics.hpp"

namespace rdmabench::gate {
namespace {

// The logarithms of the probe's times, by rank.
std::map<size_t, std::vector<double>> probes_of(const Occurrences& measured) {
  std::map<size_t, std::vector<double>> probes;
  for (const Occurrence& occurrence : measured) {
    for (const Repetition& repetition : occurrence.point->repetitions) {
      for (size_t rank = 0; rank < repetition.host_probe_ns.size(); ++rank) {
        if (const auto time = repetition.host_probe_ns[rank]; time > 0)
          probes[rank].push_back(std::log(*time));
      }
    }
  }
  return probes;
}

double deviation_of(std::span<const double> values) {
  return values.size() > 1 ? standard_deviation(values) : 0;
}

// As they do in a run of many ranks on few CPUs.
bool senders_share_cpus(const Occurrence& occurrence) {
  const auto& hosts = occurrence.launch->result.hosts;
  std::set<std::pair<std::string, int>> taken;
  return std::ranges::any_of(occurrence.point->placement, [&](const Placement& thread) {
    return thread.role == "source" && static_cast<size_t>(thread.rank) < hosts.size() &&
           !taken.emplace(hosts[thread.rank].hostname, thread.cpu).second;
  });
}

// A little lost time moves a percentile far, since it need only fall on the samples beyond that.
double loss_of_tail(const PointResult& point, const std::string& metric, double lost_share, double value_ns) {
  // Another thread takes a CPU for no less.
  constexpr double shortest_delay_ns = 50'000;
  const double beyond = metric.ends_with("_p99_ns") ? 0.01 : metric.ends_with("_p999_ns") ? 0.001 : 0;
  const Tally& window = point.repetitions.front().total;
  if (beyond == 0 || window.operations == 0) return 0;
  const double delay_ns =
      lost_share * window.seconds * 1e9 / (beyond * static_cast<double>(window.operations));
  return delay_ns < shortest_delay_ns ? 0 : std::log(value_ns / std::max(value_ns - delay_ns, 1.0));
}

// The probe is other work than the benchmark's, which may suffer more.
constexpr double most_loss_per_slowdown = 1.5;

}  // namespace

std::optional<HostChange> change_of_hosts(const Occurrences& before, const Occurrences& after) {
  const auto earlier = probes_of(before);
  std::optional<HostChange> worst;
  for (const auto& [rank, now] : probes_of(after)) {
    const auto old = earlier.find(rank);
    const auto& hosts = after.front().launch->result.hosts;
    if (old == earlier.end() || rank >= hosts.size()) continue;
    const double log_ratio = mean(now) - mean(old->second);
    if (worst && log_ratio <= worst->log_ratio) continue;
    worst = {hosts[rank].hostname, log_ratio, std::max(deviation_of(now), deviation_of(old->second))};
  }
  return worst;
}

double loss_from_speed(const HostChange& change, const Replicates& before, const Replicates& after) {
  if (change.log_ratio <= 0) return 0;
  if (change.log_ratio > 2 * change.deviation) return most_loss_per_slowdown * change.log_ratio;
  // The host's speed varied as much within a side, so the figure has shown how far it follows.
  const auto spread = [](const Replicates& side) {
    return std::sqrt(side.estimate.variance() * (side.estimate.freedom + 1));
  };
  const double follows = 2 * std::max(spread(before), spread(after)) / change.deviation;
  return std::min(follows, most_loss_per_slowdown) * change.log_ratio;
}

double loss_of_software_device(const Occurrences& before, const Occurrences& after) {
  // Several files show for themselves how much boots differ.
  const bool is_one_boot_a_side = before.size() == 1 && after.size() == 1;
  return is_one_boot_a_side && after.front().launch->has_software_device() ? std::log(2) : 0;
}

double loss_from_descheduling(const Occurrence& point, const std::string& metric, const Replicates& before,
                              const Replicates& after) {
  // The share is one thread's, and the two ends of a round trip lose their times one after the other.
  constexpr double ends = 2;
  constexpr double highest_share = 0.99;
  if (senders_share_cpus(point)) return 0;
  const auto slowdown = [](const Replicates& side) {
    return -std::log1p(-std::min(side.descheduled_share, double{highest_share}));
  };
  const double more = most_loss_per_slowdown * ends * std::max(slowdown(after) - slowdown(before), 0.0);
  return std::max(more, loss_of_tail(*point.point, metric, more, after.centre()));
}

}  // namespace rdmabench::gate
