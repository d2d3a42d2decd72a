#pragma once

#include "common/result.hpp"
#include "harness/plan/kernel_type.hpp"

namespace rdmabench {

// Records the harness's own cost beside a measurement, and warns when that is most of what was measured.
// `own_cost` is what the kernel's hook of that name gave.
void note_overhead(Measurement& measurement, const Workload& workload, size_t flows, double own_cost);

}  // namespace rdmabench
