#pragma once

#include "common/result.hpp"
#include "harness/plan/kernel_type.hpp"
#include "harness/run/messages.hpp"

namespace rdmabench {

// A thread that is busy for this share of a repetition may be what limits its rate.
constexpr double cpu_bound_share = 0.8;

// Records the harness's own cost beside a measurement, and warns when that is most of a latency. `own_cost`
// is what the kernel's hook of that name gave.
void note_overhead(Measurement& measurement, const Workload& workload, size_t flows, double own_cost);

// Records how much of the repetition the busiest sender and receiver were behind the device, and warns if
// one of them hardly waited.
void note_busy_threads(Measurement& measurement, const Order& order, const std::vector<RankReport>& reports);

}  // namespace rdmabench
