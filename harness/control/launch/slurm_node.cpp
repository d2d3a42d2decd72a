#include <cstdlib>
#include <fstream>

#include "common/host_list.hpp"
#include "common/host_name.hpp"
#include "common/sysfs.hpp"
#include "harness/control/launch/launcher.hpp"

namespace rdmabench {
namespace {

// mpirun may copy the first node's environment to every rank. So the variable is read from the process that
// Slurm itself started on this host, if this one descends from such a process.
std::string node_of_slurm_ancestor() {
  constexpr std::string_view setting = "SLURMD_NODENAME=";
  constexpr int most_generations = 64;
  std::string process = "/proc/self";
  for (int generation = 0; generation < most_generations; ++generation) {
    const auto parent_id = read_field(process + "/status", "PPid");
    if (!parent_id) break;
    const std::string parent = "/proc/" + *parent_id;
    if (read_text(parent + "/comm") == "slurmstepd") {
      std::ifstream environment(process + "/environ");
      for (std::string entry; std::getline(environment, entry, '\0');) {
        if (entry.starts_with(setting)) return entry.substr(setting.size());
      }
    }
    process = parent;
  }
  return {};
}

}  // namespace

void adopt_slurm_node_name(Launcher launcher) {
  const char* own = std::getenv("SLURMD_NODENAME");
  if (own == nullptr) return;
  const std::string node = launcher == Launcher::slurm ? own : node_of_slurm_ancestor();
  // A name that only adds the domain stays, so that it matches results from outside Slurm.
  if (!node.empty() && node != short_host_name(this_host_name())) rename_this_host(node);
}

}  // namespace rdmabench
