#pragma once

// What a victim keeps beside its neighbours, and whether that is the NIC's doing.

#include <string_view>
#include <vector>

#include "harness/run/coordinator.hpp"

namespace rdmabench {

// A warning that starts so gives one cause for a null `kept_ratio`.
constexpr std::string_view share_withheld = "kept_ratio is withheld: ";

bool provokes_rnr(const Order& order);

// Adds `rnr_count`, which is null where the ports have no such counter.
void add_rnr_count(Measurement& measurement);

// Adds `raw_kept_ratio`, and the same as `kept_ratio` unless the host, or a neighbour that did not run, may
// explain it.
void add_kept_share(Measurement& beside, const Measurement& alone, const Order& order,
                    const std::vector<RankInfo>& ranks);

}  // namespace rdmabench
