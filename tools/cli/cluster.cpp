#include "tools/cli/cluster.hpp"

#include <fmt/format.h>

#include "common/clock.hpp"
#include "common/error.hpp"
#include "common/text.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/process.hpp"

namespace rdmabench {

Cluster::Cluster(RunFlags& flags)
    : coordinator_(flags.request.coordinator), launched_(detect_launch(flags.cluster.launcher)) {
  adopt_slurm_node_name(launched_.launcher);
  if (launched_.launcher != Launcher::none) {
    meet_the_launched(flags);
  } else if (flags.cluster.ssh) {
    start_agents(flags);
  } else if (!coordinator_.peers.empty()) {
    coordinator_.meet.token = flags.token.load();
  }
}

Cluster::~Cluster() {
  if (coordinator_.launched && !coordinator_.launched->lost().empty()) skip_mpi_finalize();
  coordinator_.launched.reset();
}

void Cluster::meet_the_launched(const RunFlags& flags) {
  const bool by_mpi = launched_.launcher == Launcher::mpi;
  if (!coordinator_.peers.empty() || flags.ranks_given || (by_mpi && coordinator_.meet.registry)) {
    throw UsageError(fmt::format(
        "{} has started the ranks, which meet each other; leave out --peer, --hosts{}, or give --launcher "
        "none",
        by_mpi ? "mpirun" : "srun", by_mpi ? ", --ranks and --registry" : " and --ranks"));
  }
  // Before there are other threads, and before MPI can change the affinity.
  Topology::get();
  Clock::get();
  raise_resource_limits();
  if (!by_mpi) coordinator_.meet.token = flags.token.load();
  coordinator_.launched = meet_launched(
      launched_, {coordinator_.meet, module_folder(), flags.own.simulated, flags.cluster.leader});
}

void Cluster::start_agents(const RunFlags& flags) {
  SshOptions options{.program = flags.cluster.remote_program.value_or(own_executable())};
  const char* variable = std::getenv("RDMABENCH_SSH");
  std::vector<std::string> words =
      split(flags.cluster.ssh_command.value_or(variable == nullptr ? "" : variable), ' ');
  std::erase(words, "");
  if (!words.empty()) options.ssh = words;
  if (flags.own.simulated) {
    const std::string profile = flags.own.profile.value_or("ideal");
    options.serve_flags = {
        "-d",
        "sim:" + (std::filesystem::exists(profile) ? std::filesystem::absolute(profile).string() : profile)};
  }
  raise_resource_limits();
  coordinator_.meet.token = Token::random();
  coordinator_.meet.registry.reset();
  coordinator_.peers = agents_.emplace(std::move(options)).start(coordinator_.peers, coordinator_.meet);
}

int Cluster::follow_the_leader() {
  Rendezvous& rendezvous = *coordinator_.launched;
  try {
    follow(rendezvous, {.offered = coordinator_.own});
  } catch (const std::exception& error) {
    rendezvous.end_run(error.what());
    // Otherwise rank 0 reports it. A failure here would have the launcher kill rank 0 before it has.
    if (rendezvous.lost().contains(0))
      throw RunEnded(fmt::format("rank {}: {}", launched_.rank, error.what()));
  }
  return exit_ok;
}

}  // namespace rdmabench
