#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "tools/suspects/node.hpp"

namespace rdmabench::fleet {

// The nodes that may be paired: those of one rail and model. A node that would be alone joins its rail, or
// in a scan of one host the others of its fabric.
std::vector<Group> group_nodes(const Nodes& nodes);

// Gives each member that many partners, or all the others if there are fewer. The members meet in
// random sets in which each meets all the others, on different hosts where it can. With 3 partners the sets
// have four members, so two good nodes meet wherever more than a quarter are good.
std::vector<Pair> pair_up(const Nodes& nodes, Group members, size_t partners, std::mt19937_64& random);

// Rounds in which no rank, and no port that ranks share, is in two pairs.
std::vector<std::vector<Pair>> pack_into_rounds(const Nodes& nodes, const std::vector<Pair>& pairs);

// The same for a seed everywhere, unlike std::shuffle.
void shuffle_group(Group& group, std::mt19937_64& random);

}  // namespace rdmabench::fleet
