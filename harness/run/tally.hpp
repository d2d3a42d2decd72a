#pragma once

#include <vector>

#include "harness/run/coordinator.hpp"

namespace rdmabench {

// Adds up the threads' reports on one repetition. Throws Failure if a flow delivered nothing.
Measurement tally_reports(const Workload& workload, const Order& order,
                          const std::vector<RankReport>& reports, const std::vector<RankInfo>& ranks);

// The messages that each flow of a check run saw. Throws Failure.
std::vector<uint64_t> tally_check(const Workload& workload, size_t flows,
                                  const std::vector<RankReport>& reports);

bool tells_of_descheduling(const std::string& warning);

// Whether a thread lost enough of a window to show in its figures.
bool was_held_up(Duration descheduled, double window_seconds);

// Adds how much worse the figures are than those of the same flows without their background.
void add_slowdown(Metrics& metrics, const Metrics& alone);

}  // namespace rdmabench
