#include "tools/suspects/bounds.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/pcie_link.hpp"

namespace rdmabench::fleet {
namespace {

// Headers take up to 8% of a link, at RoCE's usual MTU of 1024.
constexpr double least_share_of_link = 0.85;

// By what the card can do, and not by how its link trained, since that is a fault to find.
double capacity_of(const DeviceInfo& device) {
  const double line_rate = line_rate_of(device).value_or(0);
  const auto pcie = device.pcie ? PcieLink::of(device.pcie->max_speed, device.pcie->max_width) : std::nullopt;
  return pcie ? std::min(line_rate, usable_share_of_pcie * pcie->bits_per_second()) : line_rate;
}

}  // namespace

std::optional<double> line_rate_of(const DeviceInfo& device) {
  return device.kind != "software" && device.link.data_rate() > 0 ? device.link.data_rate() : std::nullopt;
}

std::optional<Bound> bound_for(const Nodes& nodes, const Readings& readings, const Group& members,
                               const Quantity& quantity, const std::vector<AbsoluteLimit>& limits) {
  double line_rate = 0;
  double capacity = 0;
  for (const size_t node : members) {
    for (const size_t index : readings.of_node[node]) {
      const Node& own = nodes[node];
      const Node& other = nodes[readings.all[index].pair.other(node)];
      line_rate =
          std::max(line_rate, std::min(line_rate_of(own.device), line_rate_of(other.device)).value_or(0));
      const double carried = std::min(capacity_of(own.device), capacity_of(other.device));
      if (carried > capacity && own.machine() != other.machine()) capacity = carried;
    }
  }
  std::optional<Bound> bound;
  for (const AbsoluteLimit& limit : limits) {
    const double value = limit.bound * (limit.of_line_rate ? line_rate : 1);
    if (limit.metric == quantity.metric && (!bound || quantity.is_worse(bound->value, value)))
      bound = {value, limit.text};
  }
  if (bound || !quantity.higher_is_better || capacity == 0) return bound;
  return Bound{least_share_of_link * capacity, std::nullopt, capacity, capacity < line_rate};
}

void check_limits(const Nodes& nodes, const std::vector<Quantity>& quantities,
                  const std::vector<AbsoluteLimit>& limits) {
  using enum AbsoluteLimit::Relation;
  for (const AbsoluteLimit& limit : limits) {
    const auto refuse = [&](const std::string& why) {
      throw UsageError(fmt::format("--limit '{}': {}", printable(limit.text), why));
    };
    const auto quantity = std::ranges::find(quantities, limit.metric, &Quantity::metric);
    if (quantity == quantities.end())
      refuse(
          "this scan does not measure that; a scan has 'bandwidth' and 'p50', unless a filter leaves one "
          "out");
    if (quantity->higher_is_better != (limit.relation == at_least || limit.relation == above) ||
        limit.bound <= 0)
      refuse("give the least bandwidth with >=, or the most latency with <=, and a figure above 0");
    const auto without =
        std::ranges::find_if(nodes, [](const Node& node) { return !line_rate_of(node.device); });
    if (limit.of_line_rate && without != nodes.end())
      refuse(printable(without->name) + " has no line rate; give a rate, like 'bandwidth >= 5Gb/s'");
  }
}

}  // namespace rdmabench::fleet
