#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/compare/change.hpp"
#include "tools/compare/side.hpp"

namespace rdmabench::gate {

// A metric of a point's total, or of one of its flows.
struct JudgedMetric {
  std::string metric;
  std::optional<size_t> flow;
};

// Whether the point measures it, even if it had too few samples for a value.
bool has_metric(const PointResult& point, const std::string& metric);

// What one replicate is. Weakest first.
enum class Replication { none, repetition, file };

// Repetitions that the host is known to have disturbed are always set aside.
struct Screening {
  bool drops_outliers = true;  // repetitions far worse than the others, for no known cause
  bool drops_bad_files = false;
  bool pools_percentiles = false;  // though each repetition has its own
};

struct Replicates {
  std::vector<double> values;
  Replication level = Replication::none;
  LogEstimate estimate;
  bool imported = false;
  bool of_perftest = false;
  double variance_within = 0;  // of one file's logarithm, as far as its repetitions show it

  size_t repetitions = 0;  // in all files, with those that are set aside
  size_t disturbed = 0;
  size_t outliers = 0;
  size_t collapses = 0;  // among the outliers
  size_t bad_files = 0;
  double descheduled_share = 0;  // of the phases that were kept

  // For a percentile of which some repetition has too few samples.
  bool is_thin = false;
  bool is_pooled = false;          // taken from a file's histogram
  bool holds_disturbance = false;  // which cannot be taken out of that histogram

  // The geometric mean.
  double centre() const;
  bool is_lone_perftest_run() const { return of_perftest && values.size() == 1; }
};

// A value for each file if there are several, and else for each repetition. Nothing unless every file gives
// the figure, or where bad files are dropped, half of them.
std::optional<Replicates> replicates_of(const Occurrences& measured, const JudgedMetric& judged,
                                        const Screening& screening = {});

}  // namespace rdmabench::gate
