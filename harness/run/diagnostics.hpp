#pragma once

#include <vector>

#include "harness/health/diagnostic.hpp"
#include "harness/run/coordinator.hpp"

namespace rdmabench {

// What each rank's quick checks found, and how the ranks differ from their leader.
Diagnostics diagnostics_of(const std::vector<RankInfo>& ranks);

// The `doctor` object of a result, as JSON text.
std::string doctor_section(const Diagnostics& diagnostics);

}  // namespace rdmabench
