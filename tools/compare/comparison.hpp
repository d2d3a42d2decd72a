#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/compare/change.hpp"
#include "tools/compare/host_speed.hpp"
#include "tools/compare/replicates.hpp"
#include "tools/compare/rules.hpp"
#include "tools/compare/side.hpp"

namespace rdmabench::gate {

// results/comparison.schema.json describes the JSON form of these.

// What a figure does not rest on.
struct SetAsideCounts {
  size_t disturbed = 0;  // repetitions in which a thread was kept from running
  size_t outliers = 0;   // repetitions far worse than the others
  size_t files = 0;      // far worse than the others
};

constexpr const char* launch_noise_reason = "launches differ by too much to tell";

// One check of one point: a metric's change, a limit, or with no metric whether the point worked.
struct Row {
  std::string point;
  std::optional<std::string> metric;
  Verdict verdict = Verdict::pass;
  std::optional<double> baseline;
  std::optional<double> candidate;
  std::optional<double> change;
  std::optional<ConfidenceInterval> interval;  // of the change
  std::optional<double> threshold;
  std::optional<std::string> limit;
  std::optional<double> bound;
  std::optional<ConfidenceInterval> candidate_interval;  // given for a limit
  size_t baseline_replicates = 0;
  size_t candidate_replicates = 0;
  std::optional<Replication> replication;
  std::optional<double> mann_whitney_p;
  bool two_groups = false;
  std::optional<std::string> reason;
  double severity = 0;              // orders the rows of one verdict
  std::optional<std::string> flow;  // for a figure of one flow
  SetAsideCounts baseline_set_aside;
  SetAsideCounts candidate_set_aside;
  std::optional<double> host_change;  // of the probe's time during this point
};

struct Difference {
  std::string what;
  std::string where;
  std::string baseline;
  std::string candidate;
  bool allowed = false;
};

struct SideSummary {
  std::string label;
  std::vector<std::string> files;
  std::vector<std::string> devices;
  std::vector<std::string> firmware;
};

struct LeftOut {
  std::string point;
  std::string reason;
};

// In the order of the exit statuses.
enum class Outcome { pass, regressed, invalid, inconclusive };

struct Comparison {
  std::optional<SideSummary> baseline;
  SideSummary candidate;
  std::vector<Difference> differences;
  std::vector<std::string> problems;  // each makes the comparison invalid
  std::vector<std::string> remarks;   // notes that bear on what to do, and so are shown first
  std::vector<std::string> notes;
  std::vector<Row> rows;  // worst first
  std::vector<LeftOut> not_compared;
  double launch_noise = 0;  // the largest that was added to a rate or a median, as a share
  std::optional<HostChange> host_change;
  bool defaults_changed = false;           // and explain why the set-ups differ
  std::vector<std::string> measure_again;  // shell commands

  Outcome outcome() const;
  size_t count(Verdict verdict) const;
  // Whether that is the reason for most of the inconclusive rows.
  bool is_held_back_by_launch_noise() const;
  // The weakest that any change has, or with no baseline any limit.
  Replication replication() const;
};

// A baseline with no launches holds the candidate to its limits alone. Throws UsageError.
Comparison compare(const Side& baseline, const Side& candidate, const Options& options);

}  // namespace rdmabench::gate
