#pragma once

#include <optional>
#include <string>

#include "harness/run/coordinator.hpp"

namespace rdmabench {

// Of one small message between such ports. Throws Unsupported.
Params trial_params(const std::vector<Capabilities>& ports, const CoordinatorOptions& options);

struct DeadPath {
  FlowOrder flow;
  std::string cause;
};

// Sends one small message along each flow between the team's open ports, and gives the first on which none
// gets through. Throws RunEnded.
std::optional<DeadPath> find_dead_path(Coordinator& coordinator, const CoordinatorOptions& options);

}  // namespace rdmabench
