#pragma once

#include <string>
#include <vector>

#include "common/result.hpp"
#include "common/units.hpp"
#include "tools/sweep/sweep_plan.hpp"

namespace rdmabench {

// `planned` is as for Reporter::begin_run.

struct Forecast {
  size_t points = 0;  // that have repetitions to come
  uint64_t repetitions = 0;
  double seconds = 0;
  bool is_guess = false;  // some are counted in iterations, whose time only measuring would tell
};

Forecast forecast_run(const Result& header, const std::vector<PointResult>& planned);

// "960 repetitions of 96 points, about 9 min 50 s".
std::string describe_forecast(const Forecast& forecast);

// " (on a noisy host, up to 2 min more)", or nothing.
std::string describe_extra_time(const ExtraTime& extra);

// Each benchmark's points and their lengths, what is skipped and why, and the time that it all takes.
std::string describe_plan(const Result& header, const std::vector<PointResult>& planned,
                          const SweepPlan& plan);

// The same points for programs: each one's name, benchmark, axes and params, and the reason if it is skipped.
std::string plan_as_json(const std::vector<PointResult>& planned);

}  // namespace rdmabench
