#pragma once

#include <set>
#include <vector>

#include "tools/suspects/readings.hpp"

namespace rdmabench::fleet {

// Either end of a pair may have damaged its data, and a node that seldom does passes some checks. So damage
// is traced to the end that the damaged pairs have in common.
struct Damage {
  std::set<size_t> culprits;
  std::set<size_t> untraced;   // the ends of damaged pairs that have no culprit
  std::vector<size_t> intact;  // for each node, its readings that passed the check
};

Damage trace_damage(const Readings& readings);

}  // namespace rdmabench::fleet
