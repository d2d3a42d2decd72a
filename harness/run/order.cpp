#include "harness/run/order.hpp"

#include <algorithm>
#include <set>

namespace rdmabench {

size_t Order::measured_flows() const {
  return std::ranges::count(flows, 0, &FlowOrder::group);
}

bool Order::is_peer(const FlowOrder& flow, Role role) const {
  if (groups.at(flow.group).is_in_background()) return false;
  return flow.end(role).rank != 0 || (role == Role::target && flow.source.rank == 0);
}

std::vector<int> Order::ranks() const {
  std::set<int> ends;
  for (const FlowOrder& flow : flows) ends.insert({flow.source.rank, flow.target.rank});
  return {ends.begin(), ends.end()};
}

std::map<int, Order> Order::parts() const {
  const std::vector<int> members = ranks();
  std::map<int, Order> all;
  for (const int rank : members) {
    all[rank] = {.groups = groups,
                 .seed = seed,
                 .connects_first = connects_first,
                 .all_flows = flows.size(),
                 // The other ranks deal only with the lowest, which gathers them.
                 .barrier = rank == members.front() ? members : std::vector{members.front(), rank},
                 .apart = apart};
  }
  for (size_t index = 0; index < flows.size(); ++index) {
    for (const int rank : std::set{flows[index].source.rank, flows[index].target.rank})
      all[rank].flows.emplace_back(flows[index]).index = index;
  }
  return all;
}

}  // namespace rdmabench
