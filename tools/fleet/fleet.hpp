#pragma once

#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include "tools/fleet/findings.hpp"
#include "tools/suspects/scan.hpp"
#include "tools/suspects/selection.hpp"
#include "tools/sweep/runner.hpp"

namespace rdmabench::fleet {

struct FleetOptions {
  size_t partners = ScanOptions{}.partners;
  double margin = ScanOptions{}.margin;
  std::vector<AbsoluteLimit> limits;
  std::vector<NamedPair> pairs;
  std::vector<std::string> only;
  std::optional<size_t> expected_nics;
  bool lead_only = false;  // rank 0's NICs take no part
};

struct FleetOutcome {
  Result result;
  Verdict verdict = Verdict::inconclusive;
};

// Scans the fleet, keeping the result file up to date, and prints what it found to `summary` unless that is
// null. Throws UsageError before anything is measured or written.
FleetOutcome scan_fleet(const RunRequest& request, const FleetOptions& options, std::FILE* summary);

// Meets the ranks and prints the rounds, but measures and writes nothing.
void rehearse_scan(const RunRequest& request, const FleetOptions& options, std::FILE* plan);

}  // namespace rdmabench::fleet
