#pragma once

#include "harness/plan/kernel_type.hpp"

namespace rdmabench {

// These turn the usual tallies into those of a stream, whose parts differ in length, and of a relay, whose
// total is from end to end. They throw Failure.
void summarize_stream(const Workload& workload, Reports reports, Measurement& measurement);
void summarize_relay(const Workload& workload, Reports reports, Measurement& measurement);

}  // namespace rdmabench
