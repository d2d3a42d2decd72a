#pragma once

#include <set>
#include <string>
#include <vector>

#include "tools/suspects/node.hpp"

namespace rdmabench::fleet {

// Users name nodes by host, by HOST/DEVICE as the results do, or by rank. All these throw UsageError.

// Leaves some good nodes to test against.
std::set<size_t> select_nodes(const Nodes& nodes, const std::vector<std::string>& names);

struct NamedPair {
  std::string first;
  std::string second;
  std::string place;  // in the file
};

// Two names to a line.
std::vector<NamedPair> read_pair_file(const std::string& path);

// Two names with several nodes each give a pair for each rail that they share. A line with a name that is
// `absent` gives none.
std::vector<Pair> pairs_named(const Nodes& nodes, const std::vector<NamedPair>& lines,
                              const std::set<std::string>& absent);

}  // namespace rdmabench::fleet
