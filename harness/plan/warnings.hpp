#pragma once

#include <string>
#include <vector>

#include "harness/plan/plan.hpp"

namespace rdmabench {

// Warnings for a point that can run, but will not show what its flags suggest.
std::vector<std::string> warnings_about(const Point& point, const Workload& workload);

}  // namespace rdmabench
