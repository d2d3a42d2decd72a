#pragma once

#include <vector>

#include "harness/plan/plan.hpp"
#include "harness/run/coordinator.hpp"

namespace rdmabench {

// The capabilities of the ports that such traffic uses.
std::vector<Capabilities> ports_in_use(const std::vector<RankInfo>& ranks, Traffic traffic);

// Resolves the point's flow groups: its own, which the order must have the flows of already, then those that
// a suite gives it, then the presets of --background and --probe. It appends the others' flows. Throws
// Unsupported.
void resolve_flow_groups(Order& order, const Point& point, const Settings& settings,
                         const std::vector<RankInfo>& ranks);

}  // namespace rdmabench
