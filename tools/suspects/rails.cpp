#include "tools/suspects/rails.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>

namespace rdmabench::fleet {
namespace {

// It is compared member by member, so the order is the order of importance.
struct Likeness {
  bool on_subnet = false;
  bool namesake = false;
  bool same_model = false;
  int address_bits = 0;  // routed rails are mostly cut from a block of addresses each

  auto operator<=>(const Likeness&) const = default;
};

int common_bits(const PortNetwork& one, const PortNetwork& other) {
  const auto [own, theirs] = std::ranges::mismatch(one.address, other.address);
  const auto whole = static_cast<int>(8 * (own - one.address.begin()));
  return own == one.address.end() ? whole : whole + std::countl_zero(static_cast<uint8_t>(*own ^ *theirs));
}

class RailGuess {
 public:
  explicit RailGuess(const Nodes& nodes) : nodes_(nodes) {}

  // Each group is the nodes that share one port of the host.
  void add_host(const std::vector<Group>& ports) {
    std::vector<std::tuple<Likeness, size_t, size_t>> matches;
    for (size_t port = 0; port < ports.size(); ++port) {
      const Node& node = nodes_[ports[port].front()];
      for (size_t rail = 0; rail < members_.size(); ++rail) {
        if (node.fabric() == first_of(rail).fabric()) matches.emplace_back(likeness(node, rail), port, rail);
      }
    }
    std::ranges::stable_sort(matches, std::greater(), [](const auto& match) { return std::get<0>(match); });
    std::map<size_t, size_t> rail_of_port;
    std::set<size_t> taken;
    for (const auto& [merit, port, rail] : matches) {
      if (!rail_of_port.contains(port) && taken.insert(rail).second) rail_of_port[port] = rail;
    }
    for (size_t port = 0; port < ports.size(); ++port)
      join(ports[port], rail_of_port.try_emplace(port, members_.size()).first->second);
  }

  const std::vector<Group>& rails() const { return members_; }

 private:
  const Node& first_of(size_t rail) const { return nodes_[members_[rail].front()]; }

  Likeness likeness(const Node& node, size_t rail) const {
    const Node& first = first_of(rail);
    const auto is_of_rail = [&](const std::string& subnet) { return subnets_[rail].contains(subnet); };
    return {std::ranges::any_of(node.network.subnets, is_of_rail),
            port_name(node.device) == port_name(first.device), node.model() == first.model(),
            common_bits(node.network, first.network)};
  }

  void join(const Group& port, size_t rail) {
    members_.resize(std::max(members_.size(), rail + 1));
    subnets_.resize(members_.size());
    members_[rail].insert(members_[rail].end(), port.begin(), port.end());
    const auto& own = nodes_[port.front()].network.subnets;
    subnets_[rail].insert(own.begin(), own.end());
  }

  const Nodes& nodes_;
  std::vector<Group> members_;
  std::vector<std::set<std::string>> subnets_;
};

}  // namespace

void guess_rails(Nodes& nodes) {
  std::map<std::string, std::map<std::pair<std::string, std::string>, Group>> by_host;
  for (size_t index = 0; index < nodes.size(); ++index)
    by_host[nodes[index].host][{port_name(nodes[index].device), nodes[index].fabric()}].push_back(index);
  std::vector<std::vector<Group>> hosts;
  for (const auto& [host, ports] : by_host) {
    hosts.emplace_back();
    for (const auto& [name, port] : ports) hosts.back().push_back(port);
  }
  // The hosts with the most ports show which rails there are.
  std::ranges::stable_sort(hosts, std::greater(), &std::vector<Group>::size);
  RailGuess guess(nodes);
  for (const auto& ports : hosts) guess.add_host(ports);
  name_rails(nodes, guess.rails());
}

std::string commonest_port_name(const Nodes& nodes, const Group& group) {
  std::map<std::string, size_t> counts;
  for (const size_t node : group) ++counts[port_name(nodes[node].device)];
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
}

std::string shared_subnet(const Nodes& nodes, const Group& group) {
  for (const std::string& subnet : nodes[group.front()].network.subnets) {
    const auto is_on = [&](size_t node) {
      return std::ranges::count(nodes[node].network.subnets, subnet) > 0;
    };
    if (std::ranges::all_of(group, is_on)) return subnet;
  }
  return "";
}

void name_rails(Nodes& nodes, const std::vector<Group>& rails) {
  std::map<std::string, int> uses;
  for (const Group& rail : rails) {
    std::string name = commonest_port_name(nodes, rail);
    const auto bears_it = [&](size_t node) { return port_name(nodes[node].device) == name; };
    if (2 * std::ranges::count_if(rail, bears_it) <= std::ssize(rail)) {
      const std::string subnet = shared_subnet(nodes, rail);
      name = subnet.empty() ? fmt::format("{}+others", name) : subnet;
    }
    if (const int use = ++uses[name]; use > 1) name += fmt::format("#{}", use);
    for (const size_t node : rail) nodes[node].network.rail = name;
  }
}

}  // namespace rdmabench::fleet
