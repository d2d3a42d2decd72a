#pragma once

#include <string>
#include <string_view>

#include "common/metrics.hpp"

namespace rdmabench {

// What results are judged by: thresholds on a change, and absolute limits.

// The loss that counts as a regression.
struct Threshold {
  std::string metric;  // a metric's full name, or "all"
  double share = 0;    // 0.05 for 5%
};

struct AbsoluteLimit {
  enum class Relation { at_least, above, at_most, below };

  std::string text;  // as it was written
  std::string metric;
  Relation relation = Relation::at_least;
  double bound = 0;  // in the metric's unit, or a share of the line rate
  bool of_line_rate = false;
};

// The parsers throw UsageError.
Threshold parse_threshold(std::string_view metric, std::string_view text);  // ("all", "5%"), ("p99", "15%")
AbsoluteLimit parse_limit(
    std::string_view text);  // "latency_p99_ns <= 3us", "bits_per_second >= 90% of line rate"

}  // namespace rdmabench
