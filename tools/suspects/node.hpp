#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "common/host.hpp"

namespace rdmabench::fleet {

// What a port is connected to.
struct PortNetwork {
  // Nodes are paired within a rail, since a fabric may have no path between rails.
  std::string rail;
  std::vector<std::string> subnets;   // of its routable addresses
  std::array<uint8_t, 16> address{};  // the first of those
};

// One port of one rank.
struct Node {
  std::string name;  // "n01/mlx5_0"; then "/2" for a later port, and "@RANK" where ranks share it
  int rank = 0;
  size_t port_index = 0;
  std::string host;
  DeviceInfo device;
  PortNetwork network;

  const std::string& rail() const { return network.rail; }
  // Nodes are judged within a model. The link's rate is no part of it: a link that came up slow is to be
  // found.
  std::string model() const;
  // Its host, or its rank where each process has a simulated NIC of its own.
  std::string machine() const;
  // Only nodes of one fabric can talk to each other.
  std::string fabric() const;
};

using Nodes = std::vector<Node>;

// Some nodes, by their places in a list.
using Group = std::vector<size_t>;

// In the order of their ranks and lanes. Each is on the rail of its port's name, until rails.hpp knows
// better.
Nodes nodes_of(const std::vector<HostInfo>& hosts);

// "mlx5_0", or "mlx5_0/2" for a later port.
std::string port_name(const DeviceInfo& device);

// Two nodes, by their places in a list.
struct Pair {
  enum class Purpose {
    scan,
    confirm,  // the first is in doubt, and the second is its reference
    recheck,  // the path between them was bad, and neither is known to be
  };

  size_t first = 0;
  size_t second = 0;
  Purpose purpose = Purpose::scan;

  size_t other(size_t node) const { return node == first ? second : first; }
  bool confirms(size_t node) const { return purpose == Purpose::confirm && first == node; }
};

}  // namespace rdmabench::fleet
