#pragma once

#include <map>
#include <string>

#include "common/result_file.hpp"
#include "harness/run/point_runner.hpp"
#include "tools/node/grading.hpp"
#include "tools/sweep/sweep_plan.hpp"

namespace rdmabench::node {

// Measures trials on the one rank, whose open ports are the layout's.
class TrialMeter {
 public:
  TrialMeter(PointRunner& runner, const Layout& layout, const PlannedPoint& planned, uint64_t seed);

  // The name and axes of the trial's next point. `is_planned` says whether every check has that trial.
  PointResult describe(const Trial& trial, bool is_planned);

  // Writes a point. Throws RunEnded.
  Reading measure(const Trial& trial, bool is_planned, ResultFile& file);

 private:
  Point point_for(const Trial& trial, const Path& path) const;
  void prepare(const Trial& trial, PreparedPoint& prepared);

  PointRunner& runner_;
  const Layout& layout_;
  const PlannedPoint& planned_;
  uint64_t seed_;
  std::map<std::string, int64_t> rounds_;  // by a point's name without its round
  size_t points_written_ = 0;
};

}  // namespace rdmabench::node
