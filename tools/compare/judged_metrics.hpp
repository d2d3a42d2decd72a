#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/compare/replicates.hpp"
#include "tools/compare/rules.hpp"

namespace rdmabench::gate {

// What a point is judged by: its rate, its median, mean and p99, the metrics that have a threshold of their
// own, and the rate and median of each of several flows.
std::vector<JudgedMetric> judged_metrics_of(const PointResult& point, const Rules& rules);

// From 4 KiB, where the link and not the request sets the pace.
bool has_large_messages(const PointResult& point);
// Under overload the latency grows for as long as the run lasts, so only the rate is judged.
bool is_overloaded(const PointResult& point);

// "rank 2 (n3 mlx5_0) to rank 5 (n6 mlx5_0)".
std::string describe(const Flow& flow);

// Whether two runs that measure the point as well as this would be told apart or passed, even as one of a
// hundred. The heading gives the thresholds and the clock.
bool can_be_judged(const Result& heading, const PointResult& point);

}  // namespace rdmabench::gate
