#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "harness/plan/suite.hpp"

namespace rdmabench {

// What the flags say, which counts for more than the suite.
struct Overrides {
  Sweeps sweeps;
  GivenSettings settings;
  std::optional<bool> shuffle;
  std::optional<ExtraTime> extra_time;
  std::string filter;
  Settings ends;  // what no suite can give: the CPUs, and rdma_cm
};

struct PlannedPoint {
  Point point;
  std::shared_ptr<const Settings> settings;  // one for each entry of the suite
};

struct SweepPlan {
  std::vector<PlannedPoint> points;  // each benchmark's together, and no two of one name
  bool shuffled = false;
  ExtraTime extra_time;
  bool adds_repetitions = false;  // to the points that are too noisy to be judged
  std::vector<std::string> warnings;
  std::vector<std::string> cautions;  // what these points may do to other users of the NIC and the fabric
};

using Planner = std::function<std::vector<Point>(const Benchmark&, const Sweeps&)>;

// Throws UsageError.
SweepPlan plan_sweep(const Suite& suite, const Overrides& overrides, const Planner& planner);

}  // namespace rdmabench
