#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/control/launch/launcher.hpp"
#include "tools/cli/flags.hpp"
#include "tools/fleet/fleet.hpp"
#include "tools/node/node.hpp"

namespace rdmabench {

// How the ranks of a run on many hosts come about, and what a fleet scan or a node check does.
struct ClusterFlags {
  std::vector<std::string> hosts;
  bool ssh = false;
  std::optional<std::string> ssh_command;
  std::optional<std::string> remote_program;
  bool send_program = false;
  std::optional<std::string> send_to;
  std::optional<Launcher> launcher;
  std::optional<std::string> leader;
  fleet::FleetOptions scan;
  node::NodeOptions node;
  // For each benchmark that takes flags of its own, one that was given.
  std::optional<std::string> scan_flag;
  std::optional<std::string> node_flag;
  std::optional<std::string> flag_of_both;

  void add_to(Flags& flags);

  // Once parsed: puts the hosts among the coordinator's peers. Throws UsageError.
  void check_together(CoordinatorOptions& coordinator, const std::string& benchmark);
};

}  // namespace rdmabench
