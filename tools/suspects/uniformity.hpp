#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/suspects/node.hpp"

namespace rdmabench::fleet {

// A port that a rank has and cannot use.
struct DeadPort {
  int rank = 0;
  std::string host;
  DeviceInfo device;
  std::string problem;
};

// Something in which some nodes, or hosts, differ from most.
struct ConfigMismatch {
  std::string what;
  std::string usual;
  std::string found;
  std::vector<std::string> where;
};

// Firmware, link rate, PCIe link and MTU, within each model.
std::vector<ConfigMismatch> mismatched_settings(const Nodes& nodes);

// Those whose host lacks a rail that they may belong to, and that more hosts have than have such a port down.
// The rest are taken to be unused.
std::vector<DeadPort> missed_ports(const Nodes& nodes, const std::vector<DeadPort>& dead);

// The hosts with fewer working NICs than expected, or without an expectation than some other host.
std::vector<ConfigMismatch> missing_nics(const Nodes& nodes, const std::vector<std::string>& hosts,
                                         std::optional<size_t> expected);

}  // namespace rdmabench::fleet
