#include "harness/launch/launcher.hpp"

#include <fmt/format.h>

#include <climits>

#include "common/error.hpp"
#include "common/text.hpp"

namespace rdmabench {
namespace {

std::optional<Launched> launch_in(Launcher launcher, const char* rank_variable, const char* size_variable) {
  const auto ranks = number_in_environment(size_variable);
  const auto rank = ranks ? number_in_environment(rank_variable) : std::nullopt;
  if (!rank) return std::nullopt;
  if (*rank >= *ranks) {
    throw UsageError(fmt::format("{} is {}, though {} is {}; unset them, or give --launcher none",
                                 rank_variable, *rank, size_variable, *ranks));
  }
  return Launched{launcher, *rank, *ranks};
}

std::optional<Launched> mpi_launch() {
  const auto open_mpi = launch_in(Launcher::mpi, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE");
  return open_mpi ? open_mpi : launch_in(Launcher::mpi, "PMI_RANK", "PMI_SIZE");
}

// A batch script has SLURM_NTASKS too, but is no step.
std::optional<Launched> slurm_launch() {
  return launch_in(Launcher::slurm, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS");
}

std::optional<Launched> likeliest_launch() {
  // mpirun starts its helpers through srun, and srun sets MPI's PMI variables. These are mpirun's alone.
  const bool by_mpirun =
      std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr || std::getenv("MPI_LOCALNRANKS") != nullptr;
  const auto slurm = by_mpirun ? std::nullopt : slurm_launch();
  return slurm ? slurm : mpi_launch();
}

Launched launch_by(Launcher launcher) {
  if (launcher == Launcher::none) return {};
  const bool by_mpi = launcher == Launcher::mpi;
  if (const auto found = by_mpi ? mpi_launch() : std::nullopt) return *found;
  // With PMIx, srun sets none of MPI's variables.
  if (const auto step = slurm_launch()) return {launcher, step->rank, step->ranks};
  throw UsageError(fmt::format("--launcher: this was not started by {}; start it so, or leave the flag out",
                               by_mpi ? "mpirun" : "srun"));
}

}  // namespace

std::optional<int> number_in_environment(const char* name) {
  const char* text = std::getenv(name);
  if (text == nullptr) return std::nullopt;
  const auto number = to_unsigned(text);
  if (number && *number <= INT_MAX) return static_cast<int>(*number);
  throw UsageError(
      fmt::format("{} is '{:.40}', which is no number; unset it, or give --launcher none", name, text));
}

Launched detect_launch(std::optional<Launcher> asked) {
  const Launched found = asked ? launch_by(*asked) : likeliest_launch().value_or(Launched{});
  return found.ranks > 1 ? found : Launched{};
}

std::unique_ptr<Rendezvous> meet_launched(const Launched& launched, const LaunchOptions& options) {
  return (launched.launcher == Launcher::mpi ? meet_through_mpi : meet_through_slurm)(launched, options);
}

}  // namespace rdmabench
