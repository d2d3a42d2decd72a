#pragma once

#include <vector>

#include "harness/run/coordinator.hpp"

namespace rdmabench {

// Adds up the threads' reports on one repetition. Throws Failure if a flow delivered nothing.
Measurement tally_reports(const Order& order, const std::vector<RankReport>& reports,
                          const std::vector<RankInfo>& ranks);

// The messages that each flow of a check run saw. Throws Failure.
std::vector<uint64_t> tally_check(const Workload& workload, size_t flows,
                                  const std::vector<RankReport>& reports);

[[noreturn]] void fail_nothing_arrived(uint64_t sent);

// The sum of one of the reports' own counts.
uint64_t sum_of(Reports reports, const std::string& count);

bool tells_of_descheduling(const std::string& warning);

// Whether a thread lost enough of a phase to show in its figures.
bool was_held_up(Duration descheduled, double phase_seconds);

// Adds how much worse the figures are than those of the same flows without their background.
void add_slowdown(Metrics& metrics, const Metrics& alone);

}  // namespace rdmabench
