#pragma once

#include <vector>

#include "harness/health/symptom.hpp"
#include "harness/run/team.hpp"

namespace rdmabench {

// What each rank's quick checks found, and how the ranks differ from their leader.
Symptoms symptoms_of(const std::vector<Teammate>& ranks);

}  // namespace rdmabench
