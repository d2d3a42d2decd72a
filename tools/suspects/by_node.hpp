#pragma once

#include <string>
#include <vector>

#include "common/result.hpp"

namespace rdmabench::fleet {

constexpr const char* fleet_section = "fleet";
constexpr const char* node_section = "node";
constexpr const char* suspects_section = "suspects";

inline bool is_scan(const Result& result) {
  return result.sections.contains(fleet_section);
}

inline bool is_node_check(const Result& result) {
  return result.sections.contains(node_section);
}

// Two scans have other partners, and may have other ranks. So for comparing, each one's points are replaced
// by a point for each node and quantity, whose repetitions are the median over the node's partners. A node
// that only the others could measure has failed. Throws UsageError.
void regroup_by_node(const std::vector<Result*>& scans);

// Of such a point; empty for another.
std::string node_of_point(const std::string& name);

}  // namespace rdmabench::fleet
