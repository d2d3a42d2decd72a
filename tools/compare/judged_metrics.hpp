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

// Whether the messages are of 4 KiB or more, where the link and not the cost of a request sets the pace.
bool has_large_messages(const PointResult& point);
// Under overload the latency grows for as long as the run lasts, so only the rate is judged.
bool is_overloaded(const PointResult& point);

// "rank 2 (n3 mlx5_0) to rank 5 (n6 mlx5_0)".
std::string describe(const Flow& flow);

// Whether the point is measured precisely enough for `compare` to give a verdict on two such runs, even as
// one point of a hundred. The heading gives the thresholds and the clock.
bool can_be_judged(const Result& heading, const PointResult& point);

}  // namespace rdmabench::gate
