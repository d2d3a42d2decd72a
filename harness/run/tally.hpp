#pragma once

#include <vector>

#include "harness/run/team.hpp"

namespace rdmabench {

// Adds up the threads' reports on one repetition. Throws Failure if a flow delivered nothing.
Measurement tally_reports(const Workload& workload, const Order& order,
                          const std::vector<RankReport>& reports, const std::vector<Teammate>& ranks);

// Adds how much worse the figures are than those of the same flows without their background.
void add_slowdown(Metrics& metrics, const Metrics& alone);

}  // namespace rdmabench
