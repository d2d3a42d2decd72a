#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "harness/control/meet.hpp"

namespace rdmabench {

enum class Launcher { none, mpi, slurm };

// This process's place among those that mpirun or srun started.
struct Launched {
  Launcher launcher = Launcher::none;
  int rank = 0;
  int ranks = 1;  // 0 where only MPI_Init can tell
};

// Finds the launcher from the environment, unless `asked` names one. A single rank counts as not launched.
// Throws UsageError.
Launched detect_launch(std::optional<Launcher> asked);

// In a Slurm job, this host goes by its NodeName from here on, since scontrol knows no other.
void adopt_slurm_node_name(Launcher launcher);

struct LaunchOptions {
  MeetOptions meet;
  std::filesystem::path module_folder;
  bool simulated = false;
  std::optional<std::string> leader;  // where Slurm's ranks find rank 0, as HOST[:PORT]
};

// Joins the ranks that the launcher started. Every rank calls this, and it fills in what `launched` lacks.
// Throws UsageError or RunEnded.
std::unique_ptr<Rendezvous> meet_launched(Launched& launched, const LaunchOptions& options);

// The value of an environment variable, or nothing if it is not set. Throws UsageError unless it is a whole
// number.
std::optional<int> number_in_environment(const char* name);

std::unique_ptr<Rendezvous> meet_through_mpi(const Launched& launched, const LaunchOptions& options);
std::unique_ptr<Rendezvous> meet_through_slurm(const Launched& launched, const LaunchOptions& options);

// Makes the process exit without MPI_Finalize, which would wait for ever for a lost rank.
void skip_mpi_finalize();

}  // namespace rdmabench
