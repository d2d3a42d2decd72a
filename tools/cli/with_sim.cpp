#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/process.hpp"
#include "tools/cli/simulator.hpp"

namespace rdmabench {

int with_sim_command(const Arguments& arguments) {
  const auto dashes = std::ranges::find(arguments, "--");
  Flags flags("with-sim", "Runs a verbs program with the simulated NIC, sim0, as its only device.",
              "Give the program and its arguments after '--'. 'rdmabench list profiles' shows the profiles.\n"
              "Example: rdmabench with-sim e810 -- ibv_devinfo -v");
  std::string profile = "ideal";
  flags.positional("profile", "A built-in profile, or a profile file (default: ideal)", profile);
  const bool wants_help = !arguments.empty() && (arguments.front() == "-h" || arguments.front() == "--help");
  if (!wants_help && arguments.end() - dashes < 2) {
    throw UsageError("give the command after '--', as in: rdmabench with-sim ideal -- ibv_devinfo");
  }
  if (!flags.parse({arguments.begin(), dashes})) return exit_ok;

  // The command may change its folder before it opens the device.
  const bool built_in =
      std::ranges::any_of(simulator_profiles(), [&](const auto& row) { return row.front() == profile; });
  std::error_code ignored;
  preload_simulator(!built_in && std::filesystem::exists(profile, ignored)
                        ? std::filesystem::absolute(profile).string()
                        : profile);
  print_notice(fmt::format("running on the SIMULATED NIC, profile {}: its figures say nothing about hardware",
                           profile));
  const Arguments command(dashes + 1, arguments.end());
  const int error = replace_process(command.front(), command);
  throw UsageError(
      fmt::format("cannot run '{}': {}; check the name and PATH", command.front(), error_text(error)));
}

}  // namespace rdmabench
