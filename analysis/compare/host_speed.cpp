#include "analysis/compare/host_speed.hpp"

#include <cmath>
#include <map>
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
        if (const auto time = repetition.host_probe_ns[rank]; time > 0) probes[rank].push_back(std::log(*time));
      }
    }
  }
  return probes;
}

}  // namespace

std::optional<HostChange> change_of_hosts(const Occurrences& before, const Occurrences& after) {
  const auto earlier = probes_of(before);
  std::optional<HostChange> worst;
  for (const auto& [rank, now] : probes_of(after)) {
    const auto old = earlier.find(rank);
    const auto& hosts = after.front().launch->result.hosts;
    if (old == earlier.end() || rank >= hosts.size()) continue;
    const double log_ratio = mean(now) - mean(old->second);
    if (!worst || log_ratio > worst->log_ratio) worst = {hosts[rank].hostname, log_ratio};
  }
  return worst;
}

}  // namespace rdmabench::gate
