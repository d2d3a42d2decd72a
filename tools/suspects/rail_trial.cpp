#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "tools/suspects/pairing.hpp"
#include "tools/suspects/rails.hpp"

namespace rdmabench::fleet {
namespace {

// Grows islands: sets of ports that are known to reach each other, with at most one of each host.
class IslandSurvey {
 public:
  IslandSurvey(Nodes& nodes, const PathTrial& reaches)
      : nodes_(nodes), reaches_(reaches), islands_(nodes.size()) {
    std::map<std::pair<std::string, std::string>, size_t> first_on;
    for (size_t node = 0; node < nodes.size(); ++node) {
      islands_[node] = {.members = {node}, .hosts = {nodes[node].host}};
      island_of_.push_back(node);
      guesses_[nodes[node].rail()].push_back(node);
      // Ranks that share a port need no trial.
      merge(first_on.try_emplace({nodes[node].host, nodes[node].rail()}, node).first->second, node);
    }
  }

  RailTrial conclude() {
    attempt(chains());
    // Each attempt that fails costs a timeout, and islands double with each one that does not.
    for (size_t step = 0; step < 16 * (guesses_.size() + 1); ++step) {
      const std::vector<Pair> pairs = bridges();
      if (pairs.empty()) break;
      attempt(pairs);
    }
    RailTrial trial;
    std::erase_if(failed_,
                  [&](const Pair& pair) { return island_of_[pair.first] != island_of_[pair.second]; });
    trial.failed_within_rails = failed_;
    const std::vector<size_t> rails = adopt_the_lone();
    std::vector<Group> members;
    members.reserve(rails.size());
    for (const size_t rail : rails) members.push_back(islands_[rail].members);
    name_rails(nodes_, members);
    for (auto one = rails.begin(); one != rails.end(); ++one) {
      const auto other =
          std::find_if(rails.begin(), one, [&](size_t rail) { return look_alike(rail, *one); });
      if (other != one) trial.split.emplace_back(first_of(*other).rail(), first_of(*one).rail());
    }
    return trial;
  }

 private:
  struct Island {
    Group members;  // none once it is part of another
    std::set<std::string> hosts;
    size_t lone_tries = 0;  // of other ports that have reached nothing
    size_t turn = 0;

    bool is_lone() const { return hosts.size() == 1; }
  };

  const Node& first_of(size_t island) const { return nodes_[islands_[island].members.front()]; }

  void merge(size_t node, size_t other) {
    size_t large = island_of_[node];
    size_t small = island_of_[other];
    if (large == small) return;
    if (islands_[large].members.size() < islands_[small].members.size()) std::swap(large, small);
    Island gone = std::exchange(islands_[small], {});
    for (const size_t member : gone.members) island_of_[member] = large;
    Island& kept = islands_[large];
    kept.members.insert(kept.members.end(), gone.members.begin(), gone.members.end());
    kept.hosts.merge(gone.hosts);
  }

  // All on a subnet that is the rail's alone; or with no address to go by, the only rail, under one name.
  bool is_proven(const Group& rail) const {
    const Node& first = nodes_[rail.front()];
    const std::string subnet = shared_subnet(nodes_, rail);
    return std::ranges::none_of(nodes_, [&](const Node& node) {
      if (node.fabric() != first.fabric()) return false;
      if (!subnet.empty())
        return node.rail() != first.rail() && std::ranges::count(node.network.subnets, subnet) > 0;
      return !node.network.subnets.empty() || port_name(node.device) != port_name(first.device);
    });
  }

  // Each port of a rail that is not proven tries the next, in an order that takes two rounds.
  std::vector<Pair> chains() {
    std::vector<Pair> pairs;
    for (const auto& [name, rail] : guesses_) {
      if (is_proven(rail)) {
        for (const size_t node : rail) merge(rail.front(), node);
      }
    }
    for (const size_t start : {1, 2}) {
      for (const auto& [name, rail] : guesses_) {
        for (size_t at = start; at < rail.size(); at += 2) {
          if (island_of_[rail[at - 1]] != island_of_[rail[at]]) pairs.push_back({rail[at - 1], rail[at]});
        }
      }
    }
    return pairs;
  }

  bool can_merge(size_t one, size_t other) const {
    const auto is_in_other = [&](const std::string& host) { return islands_[other].hosts.contains(host); };
    return first_of(one).fabric() == first_of(other).fabric() &&
           std::ranges::none_of(islands_[one].hosts, is_in_other);
  }

  void attempt(const std::vector<Pair>& pairs) {
    for (const std::vector<Pair>& round : pack_into_rounds(nodes_, pairs)) {
      const std::vector<bool> reached = reaches_(round);
      for (size_t index = 0; index < round.size(); ++index) {
        const Pair& pair = round[index];
        if (!reached.at(index)) {
          failed_.push_back(pair);
        } else if (can_merge(island_of_[pair.first], island_of_[pair.second])) {
          merge(pair.first, pair.second);
        }
      }
    }
  }

  std::vector<size_t> largest_first() const {
    std::vector<size_t> order(islands_.size());
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](size_t island) { return islands_[island].members.empty(); });
    std::ranges::stable_sort(order, std::greater(),
                             [&](size_t island) { return islands_[island].hosts.size(); });
    return order;
  }

  // Each island tries a larger one that it may be part of. Two misses tell two islands apart, since one may
  // be a bad path.
  std::vector<Pair> bridges() {
    std::map<std::pair<size_t, size_t>, size_t> misses;
    for (const Pair& pair : failed_) ++misses[std::minmax(island_of_[pair.first], island_of_[pair.second])];
    const std::vector<size_t> order = largest_first();
    const bool lacks_a_rail =
        order.size() >= guesses_.size() && islands_[order[guesses_.size() - 1]].is_lone();
    std::vector<size_t> visitors(islands_.size());
    std::vector<Pair> pairs;
    const auto next_of = [&](size_t island) {
      return islands_[island].members[islands_[island].turn++ % islands_[island].members.size()];
    };
    for (auto own = order.begin(); own != order.end(); ++own) {
      // Dead ports would otherwise all try each other.
      const bool tries_the_lone = lacks_a_rail && islands_[*own].lone_tries < 2 * guesses_.size();
      const auto target = std::find_if(order.begin(), own, [&](size_t other) {
        const auto missed = misses.find(std::minmax(*own, other));
        const size_t chances = !islands_[other].is_lone() ? 2 : tries_the_lone ? 1 : 0;
        return (missed == misses.end() ? 0 : missed->second) < chances &&
               visitors[other] < islands_[other].hosts.size() && can_merge(*own, other);
      });
      if (target == own) continue;
      ++visitors[*target];
      islands_[*own].lone_tries += islands_[*target].is_lone() ? 1 : 0;
      pairs.push_back({next_of(*own), next_of(*target)});
    }
    return pairs;
  }

  // A port that reached nothing joins a rail that its host lacks, where the scan shows that it fails. Returns
  // the islands that are left.
  std::vector<size_t> adopt_the_lone() {
    std::set<std::string> working;
    for (size_t node = 0; node < nodes_.size(); ++node) {
      if (!islands_[island_of_[node]].is_lone()) working.insert(nodes_[node].rail());
    }
    std::vector<size_t> rails;
    for (const size_t island : largest_first()) {
      const Node& own = first_of(island);
      const auto merit = [&](size_t rail) {
        const auto has_its_guess = [&](size_t node) { return nodes_[node].rail() == own.rail(); };
        return can_merge(island, rail) ? std::ranges::count_if(islands_[rail].members, has_its_guess) : -1;
      };
      const auto best = islands_[island].is_lone() ? std::ranges::max_element(rails, {}, merit) : rails.end();
      // Ports that all reach nothing stay together, and off the rails that work.
      if (best == rails.end() || merit(*best) < (working.contains(own.rail()) ? 0 : 1)) {
        rails.push_back(island);
        continue;
      }
      merge(islands_[*best].members.front(), island);
      *best = island_of_[island];
    }
    return rails;
  }

  bool look_alike(size_t one, size_t other) const {
    return can_merge(one, other) && commonest_port_name(nodes_, islands_[one].members) ==
                                        commonest_port_name(nodes_, islands_[other].members);
  }

  Nodes& nodes_;
  const PathTrial& reaches_;
  std::map<std::string, Group> guesses_;
  std::vector<Island> islands_;  // each under the number of one of its nodes
  std::vector<size_t> island_of_;
  std::vector<Pair> failed_;
};

}  // namespace

RailTrial try_rails(Nodes& nodes, const PathTrial& reaches) {
  return IslandSurvey(nodes, reaches).conclude();
}

}  // namespace rdmabench::fleet
