#pragma once

#include <string>
#include <vector>

#include "tools/console/labels.hpp"

namespace rdmabench {

struct BenchmarkPoints {
  std::string benchmark;
  std::vector<const PointResult*> runnable;
  std::vector<const PointResult*> skipped;
};

// In the order in which the benchmarks first appear.
std::vector<BenchmarkPoints> by_benchmark(const std::vector<PointResult>& points);

// The skipped points of one benchmark, grouped by reason, each group as few products of axis values.
std::string describe_skipped(Points points);

}  // namespace rdmabench
