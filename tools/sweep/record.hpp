#pragma once

#include <string>
#include <vector>

#include "common/result.hpp"
#include "tools/sweep/sweep_plan.hpp"

namespace rdmabench {

// What a result says of the run that made it, as JSON text for Result::sections.

constexpr const char* suite_section = "suite";

// `resumed_at` has the start of each launch after the first.
std::string record_suite(const Suite& suite, const std::vector<std::string>& command, bool shuffled,
                         const std::vector<std::string>& resumed_at = {});

std::vector<std::string> recorded_resumptions(const Result& result);

// Every point's name and settings, which an incomplete result keeps so that --resume can check them.
std::string record_plan(const SweepPlan& plan);

// Drops the points that default sweeps have gained since, on transports that the earlier result does not
// know.
void leave_out_new_transports(SweepPlan& plan, const Result& earlier);

// In words; none if the result has no record of its plan.
std::vector<std::string> plan_differences(const Result& earlier, const SweepPlan& plan);

// The same for the hosts, their devices and how they met.
std::vector<std::string> set_up_differences(const Result& earlier, const Result& now);

}  // namespace rdmabench
