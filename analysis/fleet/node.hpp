#pragma once

#include <string>
#include <vector>

#include "common/host.hpp"

namespace rdmabench::fleet {

// One port of one rank.
struct Node {
  std::string name;  // "n01/mlx5_0"; then "/2" for a later port, and "@RANK" where ranks share it
  int rank = 0;
  size_t lane = 0;
  std::string host;
  DeviceInfo device;

  // Nodes are paired within a rail, since a fabric may have no path between rails.
  std::string rail() const;
  // And judged within a model. The link's rate is no part of it: a link that came up slow is to be found.
  std::string model() const;
};

using Nodes = std::vector<Node>;

// In the order of their ranks and lanes.
Nodes nodes_of(const std::vector<HostInfo>& hosts);

std::string rail_of(const DeviceInfo& device);

// Two nodes, by their places in a list.
struct Pair {
  enum class Purpose {
    scan,
    confirm,  // the first is an outlier, and the second is good
    recheck,  // the path between two good nodes was slow
  };

  size_t first = 0;
  size_t second = 0;
  Purpose purpose = Purpose::scan;

  size_t other(size_t node) const { return node == first ? second : first; }
};

}  // namespace rdmabench::fleet
