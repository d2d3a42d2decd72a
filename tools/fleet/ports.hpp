#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/run/coordinator.hpp"
#include "tools/suspects/uniformity.hpp"

namespace rdmabench::fleet {

struct PortPlan {
  std::vector<std::vector<PortChoice>> ports;                  // by rank, then port_index
  std::map<std::pair<int, std::string>, PortNetwork> network;  // by rank and port name
  std::vector<DeadPort> dead;
  std::map<int, std::string> without_ports;  // the ranks that have nothing to measure, and why
};

// Every working port of every host, or those that its ranks name. Ranks on one host share its ports out, each
// taking those near its CPUs. Throws UsageError if no rank has any, unless `may_all_be_down` and some are.
PortPlan plan_ports(const std::vector<Candidates>& ranks, const std::vector<RankInfo>& rank_infos,
                    const CoordinatorOptions& options, bool lead_only, bool may_all_be_down = false);

// The ports that the ranks opened, on the rails that the plan guessed.
Nodes wired_nodes(const std::vector<HostInfo>& hosts, const PortPlan& plan);

}  // namespace rdmabench::fleet
