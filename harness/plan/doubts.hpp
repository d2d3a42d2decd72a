#pragma once

#include <string>
#include <vector>

#include "harness/plan/params.hpp"

namespace rdmabench {

// Warnings for a point that can run, but will not show what its flags suggest.
std::vector<std::string> doubts_about(const Params& requested, const Params& in_force);

}  // namespace rdmabench
