#pragma once

// With --all-rails a pair's bandwidth is measured while the other rails between its two hosts carry the same
// traffic. Pairs are planned and judged as without it, so a follow-up is under the same load.

#include <string>
#include <vector>

#include "harness/run/coordinator.hpp"
#include "tools/suspects/node.hpp"

namespace rdmabench::fleet {

// Throws UsageError if a host has several ranks, since an order loads the ports of its own two.
void require_one_rank_a_host(const Nodes& nodes);

// The other pairs of a rail that the same two ranks have.
std::vector<Pair> other_rails(const Nodes& nodes, const Pair& pair);

// Adds the one flow of `rail` as a group that runs beside the measured one.
void add_rail(Order& order, const Order& rail);

// Coordinator::run_apart(). Where an order with other rails fails, those that fail alone too are taken out of
// it and it runs again, so that a broken rail is held against no other. `warnings` gets a line for each.
std::vector<GroupOutcome> run_without_broken_rails(Coordinator& coordinator, std::vector<Order>& orders,
                                                   std::vector<std::string>& warnings);

}  // namespace rdmabench::fleet
