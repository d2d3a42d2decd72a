#include "tools/console/row_notes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/metrics.hpp"
#include "tools/console/labels.hpp"

namespace rdmabench {
namespace {

// A line for each flow that a suite set beside the measured ones.
std::string concurrent_flows(const PointResult& point, bool with_devices) {
  std::string text;
  for (size_t index = 0; index < point.flows.size(); ++index) {
    const Flow& flow = point.flows[index];
    if (!flow.group) continue;
    const Estimates estimates = point.flow_estimates(index);
    const auto cell = [&](const char* metric) { return metric_cell(estimates, metric); };
    text += fmt::format("  with {} ({}): {}\n", printable(*flow.group), flow_label(flow, with_devices),
                        flow.latency_kind
                            ? fmt::format("p50 {}, p99 {}", cell("latency_p50_ns"), cell("latency_p99_ns"))
                            : fmt::format("{}, {}", cell("ops_per_second"), cell("bits_per_second")));
  }
  return text;
}

// A line for each class of a mix that has several.
std::string class_lines(const PointResult& point) {
  if (point.params.find(name_of_class(1)) == nullptr) return "";
  const Estimates estimates = point.estimates();
  std::string text;
  for (size_t index = 0; point.params.find(name_of_class(index)) != nullptr; ++index) {
    const std::string name = name_of_class(index);
    const auto cell = [&](const char* metric) { return metric_cell(estimates, name + '_' + metric); };
    const double share = find_estimate(estimates, name + "_share_ratio").value_or(Estimate{}).value;
    text += fmt::format("  {}, {} ({:.3g}%): {}, {}", name, shown_value(point, name), 100 * share,
                        cell("ops_per_second"), cell("bits_per_second"));
    if (point.latency_kind)
      text += fmt::format(", p50 {}, p99 {}", cell("latency_p50_ns"), cell("latency_p99_ns"));
    text += '\n';
  }
  return text;
}

// Each repetition has QPs of its own, so their shares are not averaged.
std::string qp_share_lines(const PointResult& point, bool with_devices) {
  constexpr size_t most_listed = 16;
  std::string text;
  for (size_t flow = 0; flow < point.flows.size(); ++flow) {
    std::vector<double> shares;
    for (const Repetition& repetition : point.repetitions) {
      const std::vector<double>& own = repetition.flows.at(flow).qp_shares;
      if (!own.empty() && (shares.empty() || fairness(own) < fairness(shares))) shares = own;
    }
    if (shares.empty()) continue;
    for (double& share : shares) share *= 100;
    text += fmt::format(
        "  QP shares ({}, the least fair repetition): {}%; fairness {:.3f}\n",
        flow_label(point.flows[flow], with_devices),
        shares.size() <= most_listed
            ? fmt::format("{:.3g}", fmt::join(shares, "%, "))
            : fmt::format("from {:.3g}% to {:.3g}", std::ranges::min(shares), std::ranges::max(shares)),
        fairness(shares));
  }
  return text;
}

// Of a lock step: the rank that has the largest share of the steps by that metric.
std::string rank_with_most(const PointResult& point, const char* metric, const char* title) {
  std::pair<double, const FlowEnd*> most;
  for (size_t flow = 0; flow < measured_flows(point); ++flow) {
    const auto share = find_estimate(point.flow_estimates(flow), metric);
    if (!share) return "";
    if (share->value > most.first) most = {share->value, &point.flows[flow].from};
  }
  if (most.second == nullptr) return "";
  return printable(fmt::format("{} most often: rank {} ({} on {}), in {:.0f}% of the steps", title,
                               most.second->rank, most.second->device, most.second->host, 100 * most.first)) +
         '\n';
}

}  // namespace

std::string notes_on_row(const PointResult& point, bool with_devices) {
  return class_lines(point) + qp_share_lines(point, with_devices) + concurrent_flows(point, with_devices);
}

std::string notes_on_flows(const PointResult& point) {
  std::string text;
  text += rank_with_most(point, "slowest_rank_ratio", "slowest");
  // Of two ranks, both are at every transfer.
  if (shown_value(point, "ranks") != "2") text += rank_with_most(point, "straggler_ratio", "straggler");
  if (const auto hop = point.slowest_hop()) {
    const auto name = [](const FlowEnd& end) {
      return printable(fmt::format("rank {} ({} on {})", end.rank, end.device, end.host));
    };
    text += fmt::format("slowest hop: {} -> {}\n", name(point.flows[*hop].from), name(point.flows[*hop].to));
  }
  return text;
}

}  // namespace rdmabench
