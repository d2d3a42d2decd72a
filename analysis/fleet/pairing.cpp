#include "analysis/fleet/pairing.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <numeric>
#include <set>

namespace rdmabench::fleet {
namespace {

// Some of 0 to count - 1, at random.
Group draw_offsets(size_t count, size_t wanted, std::mt19937_64& random) {
  Group offsets(count);
  std::iota(offsets.begin(), offsets.end(), 0);
  shuffle_group(offsets, random);
  offsets.resize(std::min(count, wanted));
  return offsets;
}

std::vector<Pair> pair_halves(const Group& members, size_t partners, std::mt19937_64& random) {
  const auto middle = members.begin() + std::ssize(members) / 2;
  Group left(members.begin(), middle);
  Group right(middle, members.end());
  shuffle_group(left, random);
  shuffle_group(right, random);
  std::vector<Pair> pairs;
  for (const size_t offset : draw_offsets(right.size(), partners, random)) {
    for (size_t at = 0; at < left.size(); ++at)
      pairs.push_back({left[at], right[(at + offset) % right.size()]});
  }
  return pairs;
}

// A round-robin tournament. In each round one sits out, or with an even number meets the last.
std::vector<Pair> pair_in_a_circle(const Group& members, size_t partners, std::mt19937_64& random) {
  const size_t seats = members.size() - 1 + members.size() % 2;
  std::vector<Pair> pairs;
  for (const size_t round : draw_offsets(seats, partners + 1 >= members.size() ? seats : partners, random)) {
    if (seats < members.size()) pairs.push_back({members[round], members.back()});
    for (size_t step = 1; step <= seats / 2; ++step)
      pairs.push_back({members[(round + step) % seats], members[(round + seats - step) % seats]});
  }
  return pairs;
}

// With an odd number of members some have sat out.
void make_up_for_byes(const Group& members, size_t partners, std::vector<Pair>& pairs) {
  std::map<size_t, std::set<size_t>> met;
  const auto note = [&](const Pair& pair) {
    met[pair.first].insert(pair.second);
    met[pair.second].insert(pair.first);
  };
  std::ranges::for_each(pairs, note);
  for (const size_t node : members) {
    while (met[node].size() < partners) {
      const auto burden = [&](size_t other) {
        return other == node || met[node].contains(other) ? SIZE_MAX : met[other].size();
      };
      note(pairs.emplace_back(Pair{node, std::ranges::min(members, {}, burden)}));
    }
  }
}

}  // namespace

void shuffle_group(Group& group, std::mt19937_64& random) {
  for (size_t left = group.size(); left > 1; --left) std::swap(group[left - 1], group[random() % left]);
}

std::vector<Group> group_nodes(const Nodes& nodes) {
  using Key = std::string (*)(const Node&);
  constexpr std::array<Key, 3> keys = {
      [](const Node& node) { return node.rail() + ' ' + node.model(); },
      [](const Node& node) { return node.rail() + ' ' + node.device.link.protocol; },
      [](const Node& node) { return node.device.link.protocol; }};
  std::vector<Group> groups;
  Group alone(nodes.size());
  std::iota(alone.begin(), alone.end(), 0);
  for (const Key key : keys) {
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
  std::ranges::stable_sort(members, {}, [&](size_t node) -> const std::string& { return nodes[node].host; });
  std::vector<Pair> pairs =
      (partners <= members.size() / 2 ? pair_halves : pair_in_a_circle)(members, partners, random);
  if (members.size() % 2 != 0) make_up_for_byes(members, partners, pairs);
  return pairs;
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
    // Each process has a simulated NIC of its own.
    needs.push_back(
        {rank, node.device.kind == "simulated" ? rank : &calendars[node.host + '/' + node.rail()]});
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
