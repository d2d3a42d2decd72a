#pragma once

#include <vector>

#include "harness/health/diagnostic.hpp"
#include "harness/run/coordinator.hpp"

namespace rdmabench {

// What each rank's quick checks found, and how the ranks differ from their leader.
Symptoms symptoms_of(const std::vector<Teammate>& ranks);

}  // namespace rdmabench
