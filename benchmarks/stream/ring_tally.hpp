#pragma once

#include <vector>

#include "harness/run/messages.hpp"

namespace rdmabench {

// Turns the usual tallies into those of a stream, whose parts differ in length, or of a relay, whose total is
// from end to end. Throws Failure.
void add_ring_figures(Measurement& measurement, const Workload& workload,
                      const std::vector<RankReport>& reports);

}  // namespace rdmabench
