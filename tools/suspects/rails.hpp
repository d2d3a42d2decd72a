#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tools/suspects/node.hpp"

namespace rdmabench::fleet {

// A rail has at most one port of each host, and its ports reach each other. Hosts may call them anything.

// Puts each node on the rail that it most likely belongs to: by its subnet, then its name, its model, and the
// nearest address.
void guess_rails(Nodes& nodes);

// Gives the nodes of each group a rail, under their usual name, or else their subnet.
void name_rails(Nodes& nodes, const std::vector<Group>& rails);

// The name that most of those ports have.
std::string commonest_port_name(const Nodes& nodes, const Group& group);

// A subnet that all those ports are on; empty if there is none.
std::string shared_subnet(const Nodes& nodes, const Group& group);

// Sends a message between each pair of one round, and says which got through.
using PathTrial = std::function<std::vector<bool>(const std::vector<Pair>&)>;

struct RailTrial {
  // Pairs that failed the trial though they are on one rail. The scan must look at them.
  std::vector<Pair> failed_within_rails;
  // Rails whose ports have the same name on different hosts, and yet do not reach each other.
  std::vector<std::pair<std::string, std::string>> split;
};

// Tries the guess wherever the subnets do not prove it, and mends it.
RailTrial try_rails(Nodes& nodes, const PathTrial& reaches);

}  // namespace rdmabench::fleet
