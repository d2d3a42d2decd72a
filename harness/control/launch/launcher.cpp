#include "harness/control/launch/launcher.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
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

// A batch script has SLURM_NTASKS too, but only a job step, which srun starts, counts as a launch.
std::optional<Launched> slurm_launch() {
  return launch_in(Launcher::slurm, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS");
}

bool is_set(const char* variable) {
  return std::getenv(variable) != nullptr;
}

// Some launchers put the rank in the environment, but not the number of ranks.
bool has_only_a_rank() {
  return std::ranges::any_of(
      std::array{"PMI_ID", "PMI_RANK", "PMIX_RANK", "PALS_RANKID", "ALPS_APP_PE", "MV2_COMM_WORLD_RANK"},
      is_set);
}

// Whether mpirun started this process inside a Slurm step. mpirun may start its helpers through srun, or run
// in a shell that srun started, and srun sets MPI's variables too. So only a sign that mpirun alone leaves
// can tell.
bool is_mpirun_within(const Launched& step) {
  const char* pmix_job = std::getenv("PMIX_NAMESPACE");
  return is_set("PMI_ID") || number_in_environment("PMI_SIZE").value_or(step.ranks) != step.ranks ||
         (pmix_job != nullptr && !std::string_view(pmix_job).starts_with("slurm."));
}

constexpr Launched left_to_mpi_init{.launcher = Launcher::mpi, .ranks = 0};

Launched likeliest_launch() {
  const bool by_mpirun = is_set("OMPI_COMM_WORLD_SIZE") || is_set("MPI_LOCALNRANKS");
  const auto step = by_mpirun ? std::nullopt : slurm_launch();
  if (step && !is_mpirun_within(*step)) return *step;
  return mpi_launch().value_or(has_only_a_rank() ? left_to_mpi_init : Launched{});
}

Launched launch_by(Launcher launcher) {
  if (launcher == Launcher::none) return {};
  if (launcher == Launcher::mpi) return mpi_launch().value_or(left_to_mpi_init);
  if (const auto step = slurm_launch()) return *step;
  throw UsageError("--launcher: this was not started by srun; start it so, or leave the flag out");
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
  const Launched found = asked ? launch_by(*asked) : likeliest_launch();
  return found.ranks == 1 ? Launched{} : found;
}

std::unique_ptr<Rendezvous> meet_launched(Launched& launched, const LaunchOptions& options) {
  auto rendezvous =
      (launched.launcher == Launcher::mpi ? meet_through_mpi : meet_through_slurm)(launched, options);
  launched.rank = rendezvous->rank();
  launched.ranks = rendezvous->ranks();
  return rendezvous;
}

}  // namespace rdmabench
