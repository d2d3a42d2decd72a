#pragma once

#include <utility>
#include <vector>

#include "harness/plan/benchmark.hpp"
#include "harness/run/messages.hpp"

namespace rdmabench {

// Traffic that loads a fabric from many ranks at once.

// Who sends to whom, for such traffic. Throws Unsupported.
std::vector<std::pair<int, int>> ranks_of_pattern(Traffic traffic, const Params& requested, int ranks);

// Adds the slowest flow, the fairness, the probe's latency and the rise of the counters to the total.
void add_pattern_figures(Measurement& measurement, const Order& order);

}  // namespace rdmabench
