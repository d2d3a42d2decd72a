#pragma once

#include <cstdio>
#include <optional>

#include "tools/fleet/fleet.hpp"
#include "tools/node/grading.hpp"

namespace rdmabench::node {

struct NodeOptions {
  Criteria criteria;
  std::optional<size_t> expected_nics;
  std::optional<size_t> expected_gpus;
};

// Checks this host, keeping the result file up to date, and prints what it found to `summary` unless that is
// null. Throws UsageError before anything is measured or written.
fleet::FleetOutcome check_node(const RunRequest& request, const NodeOptions& options, std::FILE* summary);

// Prints what every check of this host measures, in words or as the points' names, and measures nothing.
void rehearse_check(const RunRequest& request, const NodeOptions& options, bool as_names, std::FILE* plan);

}  // namespace rdmabench::node
