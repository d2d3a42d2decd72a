#include "tools/suspects/pairing.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>
#include <tuple>
#include <utility>

namespace rdmabench::fleet {
namespace {

// Collects the pairs of some nodes, which it knows by their places in `members`.
class PairBuilder {
 public:
  // Puts the nodes of a host side by side, so that dealing them out puts them in different sets.
  PairBuilder(const Nodes& nodes, Group members, std::mt19937_64& random) : met_(members.size()) {
    shuffle_group(members, random);
    std::map<std::string, size_t> hosts;
    std::vector<std::pair<size_t, size_t>> by_host;
    for (const size_t node : members)
      by_host.emplace_back(hosts.try_emplace(nodes[node].machine(), hosts.size()).first->second, node);
    std::ranges::stable_sort(by_host, {}, &std::pair<size_t, size_t>::first);
    for (const auto& [host, node] : by_host) {
      hosts_.push_back(hosts.size() > 1 ? host : hosts_.size());
      members_.push_back(node);
    }
  }

  // One round of a round-robin tournament in each set. Those that sit out meet each other.
  void add_round(size_t round, size_t set_size) {
    const size_t sets = (members_.size() + set_size - 1) / set_size;
    std::vector<bool> busy(members_.size());
    const auto try_pair = [&](size_t one, size_t other) {
      if (std::max(one, other) >= busy.size() || busy[one] || busy[other] || met_[one].contains(other))
        return;
      if (sets > 1 && hosts_[one] == hosts_[other]) return;
      busy[one] = busy[other] = true;
      add(one, other);
    };
    const size_t circle = set_size - 1;
    for (size_t set = 0; set < sets && round < circle; ++set) {
      try_pair(round * sets + set, circle * sets + set);
      for (size_t step = 1; step <= circle / 2; ++step)
        try_pair((round + step) % circle * sets + set, (round + circle - step) % circle * sets + set);
    }
    for (size_t one = 0; one < busy.size(); ++one) {
      for (size_t other = one + 1; other < busy.size() && !busy[one]; ++other) {
        if (one % sets != other % sets) try_pair(one, other);
      }
    }
  }

  std::vector<Pair> make_up_for_byes(size_t partners) {
    for (size_t one = 0; one < members_.size(); ++one) {
      const auto burden = [&](size_t other) {
        return std::tuple(other == one || met_[one].contains(other), hosts_[one] == hosts_[other],
                          met_[other].size());
      };
      while (met_[one].size() < partners) {
        size_t best = 0;
        for (size_t other = 1; other < members_.size(); ++other)
          best = burden(other) < burden(best) ? other : best;
        add(one, best);
      }
    }
    return std::move(pairs_);
  }

 private:
  void add(size_t one, size_t other) {
    met_[one].insert(other);
    met_[other].insert(one);
    pairs_.push_back({members_[one], members_[other]});
  }

  Group members_;
  std::vector<size_t> hosts_;  // all different if there is only one
  std::vector<std::set<size_t>> met_;
  std::vector<Pair> pairs_;
};

}  // namespace

void shuffle_group(Group& group, std::mt19937_64& random) {
  for (size_t left = group.size(); left > 1; --left) std::swap(group[left - 1], group[random() % left]);
}

std::vector<Group> group_nodes(const Nodes& nodes) {
  using Key = std::string (*)(const Node&);
  constexpr std::array<Key, 3> keys = {[](const Node& node) { return node.rail() + ' ' + node.model(); },
                                       [](const Node& node) { return node.rail() + ' ' + node.fabric(); },
                                       [](const Node& node) { return node.fabric(); }};
  std::vector<Group> groups;
  Group alone(nodes.size());
  std::iota(alone.begin(), alone.end(), 0);
  const bool is_one_host =
      std::ranges::all_of(nodes, [&](const Node& node) { return node.host == nodes[0].host; });
  for (const Key key : keys) {
    if (key == keys[2] && !is_one_host) break;
    std::map<std::string, Group> alike;
    for (const size_t node : std::exchange(alone, {})) alike[key(nodes[node])].push_back(node);
    for (const auto& entry : alike) {
      const Group& members = entry.second;
      const auto is_like = [&](const Group& group) { return key(nodes[group.front()]) == entry.first; };
      if (members.size() > 1 && (key != keys[1] || std::ranges::none_of(groups, is_like))) {
        groups.push_back(members);
      } else if (const auto group = std::ranges::find_if(groups, is_like); group != groups.end()) {
        group->insert(group->end(), members.begin(), members.end());
      } else {
        alone.push_back(members.front());
      }
    }
  }
  return groups;
}

std::vector<Pair> pair_up(const Nodes& nodes, Group members, size_t partners, std::mt19937_64& random) {
  if (members.size() < 2) return {};
  partners = std::min(partners, members.size() - 1);
  const size_t count = members.size();
  const bool is_one_set = partners + 2 >= count;
  const size_t set_size = (is_one_set ? count + 1 : partners + 1) / 2 * 2;
  const size_t rounds = is_one_set && count % 2 != 0 ? count : partners;
  PairBuilder builder(nodes, std::move(members), random);
  for (size_t round = 0; round < rounds; ++round) builder.add_round(round, set_size);
  return builder.make_up_for_byes(partners);
}

std::vector<std::vector<Pair>> pack_into_rounds(const Nodes& nodes, const std::vector<Pair>& pairs) {
  struct Calendar {
    std::set<size_t> booked;
    size_t first_free = 0;  // those before it are all booked, and forgotten
  };
  std::map<std::string, Calendar> calendars;
  std::vector<std::array<Calendar*, 2>> needs;
  for (const Node& node : nodes) {
    Calendar* rank = &calendars[std::to_string(node.rank)];
    needs.push_back({rank, &calendars[node.machine() + '/' + port_name(node.device)]});
  }
  std::vector<std::vector<Pair>> rounds;
  for (const Pair& pair : pairs) {
    const std::set<Calendar*> all = {needs[pair.first][0], needs[pair.first][1], needs[pair.second][0],
                                     needs[pair.second][1]};
    size_t round = std::ranges::max(all, {}, &Calendar::first_free)->first_free;
    while (
        std::ranges::any_of(all, [&](const Calendar* calendar) { return calendar->booked.contains(round); }))
      ++round;
    for (Calendar* calendar : all) {
      calendar->booked.insert(round);
      while (calendar->booked.erase(calendar->first_free) != 0) ++calendar->first_free;
    }
    if (round == rounds.size()) rounds.emplace_back();
    rounds[round].push_back(pair);
  }
  return rounds;
}

}  // namespace rdmabench::fleet
