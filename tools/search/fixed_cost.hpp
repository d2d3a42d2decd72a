#pragma once

#include "tools/search/probe.hpp"

namespace rdmabench::search {

// A miss in a cache, or an operation that takes a NIC longer, is a fixed cost for each request, which larger
// messages gradually hide. That is ordinary. This moves a slow witness to where no such cost can explain it,
// or gives the find an edge that none can cause. Returns false if it can do neither.
bool rule_out_fixed_cost(Ledger& ledger, Probe& probe, Find& find);

}  // namespace rdmabench::search
