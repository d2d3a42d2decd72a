#pragma once

#include <vector>

#include "tools/search/space.hpp"

namespace rdmabench::search {

// The loads that should reach the peaks. Each peak has several that share little, since one may be anomalous.
std::vector<Load> peak_loads(const Space& space);

// Loads of the kinds with which others have found anomalies in RDMA NICs.
std::vector<Load> trigger_loads(const Space& space);

}  // namespace rdmabench::search
