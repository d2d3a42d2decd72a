#pragma once

#include <vector>

#include "harness/plan/benchmark.hpp"
#include "harness/run/coordinator.hpp"

namespace rdmabench {

// Which ports talk to which: one flow for each port and pair of ranks, and with "bidirectional" its reverse.
// Throws Unsupported.
std::vector<FlowOrder> lay_out_flows(const std::vector<RankInfo>& ranks, Traffic traffic,
                                     const Params& requested);

FlowOrder lone_flow(EndOrder source, EndOrder target, const std::vector<RankInfo>& ranks);

// Appends a flow whose two ends are in no other.
void add_flow(std::vector<FlowOrder>& flows, EndOrder source, EndOrder target);

// Whether both ends are the same port, so that nothing crosses a wire.
bool is_loopback(const FlowOrder& flow, const std::vector<RankInfo>& ranks);

}  // namespace rdmabench
