#include "tools/cli/simulator.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cmath>

#include "common/clock.hpp"
#include "common/error.hpp"
#include "common/sysfs.hpp"
#include "common/text.hpp"
#include "simnic/simnic.hpp"
#include "tools/cli/process.hpp"

namespace rdmabench {
namespace {

constexpr const char* library_name = "librdmabench-simnic.so";
// For tests: with 0.03, rdmabench's clock runs 3% fast, whether or not it is driven.
constexpr const char* skew_variable = "RDMABENCH_SIM_CLOCK_SKEW";
constexpr const char* profile_variable = "RDMABENCH_SIM_PROFILE";
constexpr const char* profiles_symbol = "rdmabench_simnic_profiles";

bool is_loaded() {
  return dlsym(RTLD_DEFAULT, profiles_symbol) != nullptr;
}

std::filesystem::path library_path() {
  return module_folder() / library_name;
}

// Opened locally, the library does not stand in for libibverbs.
template <typename Function>
Function* function_of_library(const char* name) {
  void* library = is_loaded() ? RTLD_DEFAULT : dlopen(library_path().c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* function = library != nullptr || is_loaded() ? dlsym(library, name) : nullptr;
  if (function == nullptr)
    throw UsageError(
        fmt::format("cannot load the simulated NIC: {}; keep {} beside rdmabench", dlerror(), library_name));
  return reinterpret_cast<Function*>(function);
}

#define SIMNIC_FUNCTION(name) function_of_library<decltype(name)>(#name)

SimulatorTable rows_of(std::string_view lines) {
  SimulatorTable rows;
  for (const std::string& line : split(trim(lines), '\n')) rows.push_back(split(line, '\t'));
  return rows;
}

void choose_profile(const std::string& profile) {
  const auto check = SIMNIC_FUNCTION(rdmabench_simnic_check_profile);
  if (const char* problem = check(profile.c_str())) throw UsageError(problem);
  setenv(profile_variable, profile.c_str(), 1);
}

void follow_simulators_server() {
  constexpr const char* root_variable = "HWLOC_FSROOT";
  if (const char* root = SIMNIC_FUNCTION(rdmabench_simnic_server_root)()) {
    setenv(root_variable, root, 1);
  } else if (host_root().find("/rdmabench-simnic-") != std::string::npos) {
    // It is the server of the process that started this one.
    unsetenv(root_variable);
  }
}

void follow_simulators_clock() {
  if (const char* text = std::getenv(skew_variable); text != nullptr && *text != '\0') {
    char* end = nullptr;
    const double share = std::strtod(text, &end);
    if (*end != '\0' || !(std::abs(share) < 1)) {
      throw UsageError(fmt::format("{}='{}': give a share between -1 and 1, such as 0.03, or unset it",
                                   skew_variable, text));
    }
    Clock::skew_by(share);
  }
  try {
    const double ns_per_tick = SIMNIC_FUNCTION(rdmabench_simnic_clock_ns_per_tick)();
    if (ns_per_tick == 0) return;
    Clock::drive_by({ns_per_tick, SIMNIC_FUNCTION(rdmabench_simnic_clock_now),
                     SIMNIC_FUNCTION(rdmabench_simnic_clock_join),
                     SIMNIC_FUNCTION(rdmabench_simnic_clock_leave),
                     SIMNIC_FUNCTION(rdmabench_simnic_clock_wait)});
  } catch (const std::exception& error) {
    throw UsageError(error.what());
  }
}

}  // namespace

void preload_simulator(const std::string& profile) {
  choose_profile(profile);
  const std::string path = library_path();
  if (path.find(':') != std::string::npos) {
    throw UsageError(
        fmt::format("the loader cannot preload '{}', whose path has a colon; move rdmabench", path));
  }
  // LD_PRELOAD is split at spaces too, but the search path is not.
  const bool has_space = path.find(' ') != std::string::npos;
  if (has_space) prepend_to_variable("LD_LIBRARY_PATH", library_path().parent_path());
  prepend_to_variable("LD_PRELOAD", has_space ? library_name : path);
}

void switch_to_simulator(const std::optional<std::string>& profile) {
  if (is_loaded()) {
    if (profile) choose_profile(*profile);
    follow_simulators_server();
    return;
  }
  const char* preloaded = std::getenv("LD_PRELOAD");
  if (preloaded != nullptr && std::string_view(preloaded).find(library_name) != std::string_view::npos) {
    throw UsageError(
        "the loader ignored LD_PRELOAD, which the simulated NIC needs; run a copy of rdmabench without "
        "setuid or file capabilities");
  }
  preload_simulator(profile.value_or("ideal"));
  const int error = replace_process(own_executable(), started_with());
  throw UsageError(fmt::format("cannot start again with the simulated NIC: {}", error_text(error)));
}

void follow_simulator() {
  if (!is_loaded()) return;
  follow_simulators_clock();
  follow_simulators_server();
}

SimulatorTable simulator_profiles() {
  return rows_of(SIMNIC_FUNCTION(rdmabench_simnic_profiles)());
}

SimulatorTable simulator_profile_keys() {
  return rows_of(SIMNIC_FUNCTION(rdmabench_simnic_profile_keys)());
}

SimulatorTable simulator_rules() {
  return rows_of(SIMNIC_FUNCTION(rdmabench_simnic_rules)());
}

}  // namespace rdmabench
