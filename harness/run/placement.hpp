#pragma once

#include <string>
#include <vector>

#include "harness/plan/resolver.hpp"
#include "harness/run/coordinator.hpp"

namespace rdmabench {

ClientHosts client_hosts(const std::vector<RankInfo>& ranks, const Settings& settings);

// Gives each thread a CPU and each end its memory, and settles the NUMA and memory axes in the groups'
// params. Returns warnings. Throws Unsupported for a node or CPU that is not there, or buffers that do not
// fit, and UsageError for a GPU that cannot be used.
std::vector<std::string> place_threads(Order& order, const Settings& settings,
                                       const std::vector<RankInfo>& ranks);

// The NUMA axes of the ends whose ranks were free to move them to another node.
NamedValues nodes_in_force(const Order& order, const std::vector<RankReport>& reports);

}  // namespace rdmabench
