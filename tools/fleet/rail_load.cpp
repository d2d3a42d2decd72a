#include "tools/fleet/rail_load.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/error.hpp"
#include "common/interrupt.hpp"

namespace rdmabench::fleet {
namespace {

// Each of an order's flows has a group of its own.
Order only_rail(const Order& order, size_t flow) {
  Order alone{.groups = {{order.groups[flow].params}}, .flows = {order.flows[flow]}, .seed = order.seed};
  alone.flows.front().group = 0;
  return alone;
}

void remove_rail(Order& order, size_t flow) {
  order.groups.erase(order.groups.begin() + static_cast<ptrdiff_t>(flow));
  order.flows.erase(order.flows.begin() + static_cast<ptrdiff_t>(flow));
  for (size_t index = 0; index < order.flows.size(); ++index) order.flows[index].group = index;
}

std::string name_of_end(const EndOrder& end, const std::vector<RankInfo>& ranks) {
  return printable(ranks[end.rank].host.hostname + '/' +
                   port_name(ranks[end.rank].ports[end.port_index].info));
}

}  // namespace

void require_one_rank_a_host(const Nodes& nodes) {
  std::map<std::string, int> ranks;
  for (const Node& node : nodes) {
    if (ranks.try_emplace(node.machine(), node.rank).first->second == node.rank) continue;
    throw UsageError(fmt::format(
        "--all-rails needs one rank with all of a host's ports, and {} has several; start one on each "
        "host, as with --ntasks-per-node=1",
        printable(node.host)));
  }
}

std::vector<Pair> other_rails(const Nodes& nodes, const Pair& pair) {
  // The nodes are in the order of their ranks.
  const auto own = std::ranges::equal_range(nodes, nodes[pair.first].rank, {}, &Node::rank);
  const auto theirs = std::ranges::equal_range(nodes, nodes[pair.second].rank, {}, &Node::rank);
  std::vector<Pair> rails;
  for (const Node& node : own) {
    const auto partner = std::ranges::find(theirs, node.rail(), &Node::rail);
    if (partner == theirs.end()) continue;
    const Pair rail{static_cast<size_t>(&node - nodes.data()), static_cast<size_t>(partner - nodes.begin())};
    if (rail.first != pair.first && rail.second != pair.second) rails.push_back(rail);
  }
  return rails;
}

void add_rail(Order& order, const Order& rail) {
  // Damage on this rail is found in its own turn.
  Params params(rail.groups.front().params);
  params.set(param::verify, false);
  FlowOrder& flow = order.flows.emplace_back(rail.flows.front());
  flow.group = order.groups.size();
  flow.source.reads_counters = flow.target.reads_counters = false;
  order.groups.push_back({params.values(), FlowRole::concurrent});
}

std::vector<GroupOutcome> run_without_broken_rails(Coordinator& coordinator, std::vector<Order>& orders,
                                                   std::vector<std::string>& warnings) {
  std::vector<GroupOutcome> outcomes = coordinator.run_apart(orders);
  std::vector<size_t> failed;
  size_t most_flows = 0;
  for (size_t index = 0; index < orders.size(); ++index) {
    if (outcomes[index].status != Status::failed || tells_of_damage(outcomes[index].cause)) continue;
    failed.push_back(index);
    most_flows = std::max(most_flows, orders[index].flows.size());
  }
  std::set<size_t> changed;
  // From the last, so that taking one out moves none that is still to be tried.
  for (size_t flow = most_flows; flow-- > 1;) {
    check_interrupt();
    std::vector<size_t> owners = failed;
    std::erase_if(owners, [&](size_t index) { return flow >= orders[index].flows.size(); });
    std::vector<Order> rails;
    rails.reserve(owners.size());
    for (const size_t index : owners) rails.push_back(only_rail(orders[index], flow));
    const std::vector<GroupOutcome> alone = coordinator.run_apart(rails);
    for (size_t tried = 0; tried < owners.size(); ++tried) {
      if (alone[tried].status != Status::failed) continue;
      const FlowOrder& rail = rails[tried].flows.front();
      warnings.push_back(fmt::format(
          "{} to {} fails, so those hosts' other rails were measured without its load",
          name_of_end(rail.source, coordinator.ranks()), name_of_end(rail.target, coordinator.ranks())));
      remove_rail(orders[owners[tried]], flow);
      changed.insert(owners[tried]);
    }
  }
  if (changed.empty()) return outcomes;
  std::vector<Order> again;
  again.reserve(changed.size());
  for (const size_t index : changed) again.push_back(orders[index]);
  auto index = changed.begin();
  for (GroupOutcome& outcome : coordinator.run_apart(again)) outcomes[*index++] = std::move(outcome);
  return outcomes;
}

}  // namespace rdmabench::fleet
