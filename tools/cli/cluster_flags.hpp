#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/control/launch/launcher.hpp"
#include "tools/cli/flags.hpp"
#include "tools/fleet/fleet.hpp"

namespace rdmabench {

// How the ranks of a run on many hosts come about, and what a fleet scan does with them.
struct ClusterFlags {
  std::vector<std::string> hosts;
  bool ssh = false;
  std::optional<std::string> ssh_command;
  std::optional<std::string> remote_program;
  std::optional<Launcher> launcher;
  std::optional<std::string> leader;
  fleet::FleetOptions scan;
  std::optional<std::string> scan_flag;  // one that was given

  void add_to(Flags& flags);

  // Once parsed: puts the hosts among the coordinator's peers. Throws UsageError.
  void check_together(CoordinatorOptions& coordinator, bool scans);
};

}  // namespace rdmabench
