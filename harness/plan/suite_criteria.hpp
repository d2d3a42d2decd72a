#pragma once

#include <string>
#include <utility>
#include <vector>

#include "harness/plan/json_node.hpp"

namespace rdmabench {

struct SuiteLimit {
  std::string points;  // a filter; empty for all
  std::string require;
  std::string place;
};

// What a suite leaves in its results for 'compare'.
struct SuiteCriteria {
  std::vector<std::pair<std::string, std::string>> thresholds;  // by a metric's full name, or "all"
  std::vector<SuiteLimit> limits;
};

// Throws UsageError.
SuiteCriteria read_criteria(const JsonNode& suite);

}  // namespace rdmabench
