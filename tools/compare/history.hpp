#pragma once

#include <string>
#include <vector>

#include "tools/compare/rules.hpp"
#include "tools/compare/side.hpp"

namespace rdmabench::gate {

// Of several earlier results, those that one new result is held against: the latest of one set-up, without
// the points that have since left the plan. What was passed over, and why, is added to `notes`.
std::vector<Launch> recall_history(std::vector<Launch> earlier, const Launch& candidate,
                                   const Options& options, std::vector<std::string>& notes);

}  // namespace rdmabench::gate
