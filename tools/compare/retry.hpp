#pragma once

#include <string>
#include <vector>

#include "tools/compare/comparison.hpp"

namespace rdmabench::gate {

// How this comparison was asked for, so that the second can be like it.
struct Invocation {
  std::string program = "rdmabench";
  std::vector<std::string> baseline;
  std::vector<std::string> flags;  // those that bear on the verdict, but for the filter
  std::string new_result;          // a free name, without ".json"
  std::string filter;
};

// Shell commands that measure again and compare: the baseline's points if a default has changed, and else the
// inconclusive ones. None for those if the candidate does not say how it was measured.
std::vector<std::string> commands_to_measure_again(const Comparison& comparison, const Side& baseline,
                                                   const Side& candidate, const Invocation& invocation);

}  // namespace rdmabench::gate
