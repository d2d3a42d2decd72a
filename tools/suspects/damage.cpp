#include "tools/suspects/damage.hpp"

#include <algorithm>
#include <map>

namespace rdmabench::fleet {
namespace {

using DamagedPairs = std::map<size_t, std::vector<Pair>>;  // by node

// Few nodes that between them are in every damaged pair, the likeliest first.
std::set<size_t> common_ends(const DamagedPairs& damaged, const std::vector<size_t>& intact) {
  Group order;
  for (const auto& [node, pairs] : damaged) order.push_back(node);
  // The share of its readings, drawn towards 0 where they are few.
  std::ranges::stable_sort(order, std::greater(), [&](size_t node) {
    const size_t count = damaged.at(node).size();
    return static_cast<double>(count) / static_cast<double>(count + intact[node] + 1);
  });
  std::set<size_t> ends;
  for (const size_t node : order) {
    const auto is_explained = [&](const Pair& pair) { return ends.contains(pair.other(node)); };
    if (!std::ranges::all_of(damaged.at(node), is_explained)) ends.insert(node);
  }
  return ends;
}

// It takes two partners that are sound with others, and damage that came again when it was looked for. A node
// that also passes checks takes more, since then so may its partners if the fault is theirs.
bool is_culprit(size_t node, const std::vector<Pair>& pairs, const std::set<size_t>& ends,
                const std::vector<size_t>& intact) {
  const bool is_sporadic = intact[node] > 0;
  std::set<size_t> references;
  size_t seen = 0;
  bool is_confirmed = false;
  for (const Pair& pair : pairs) {
    const size_t partner = pair.other(node);
    if (ends.contains(partner) || intact[partner] < (is_sporadic ? 4 : 2)) continue;
    references.insert(partner);
    ++seen;
    is_confirmed |= pair.confirms(node);
  }
  return is_confirmed && references.size() >= 2 && seen >= (is_sporadic ? 4 : 3);
}

}  // namespace

Damage trace_damage(const Readings& readings) {
  Damage damage{.intact = std::vector<size_t>(readings.of_node.size())};
  DamagedPairs damaged;
  for (const Reading& reading : readings.all) {
    for (const size_t node : {reading.pair.first, reading.pair.second}) {
      if (reading.is_damaged()) damaged[node].push_back(reading.pair);
      if (!reading.failure) ++damage.intact[node];
    }
  }
  const std::set<size_t> ends = common_ends(damaged, damage.intact);
  for (const size_t node : ends) {
    if (is_culprit(node, damaged[node], ends, damage.intact)) damage.culprits.insert(node);
  }
  for (const auto& entry : damaged) {
    const auto is_traced = [&](const Pair& pair) {
      return damage.culprits.contains(pair.first) || damage.culprits.contains(pair.second);
    };
    if (!std::ranges::all_of(entry.second, is_traced)) damage.untraced.insert(entry.first);
  }
  return damage;
}

}  // namespace rdmabench::fleet
