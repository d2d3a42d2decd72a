#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "common/error.hpp"
#include "common/host.hpp"
#include "common/interrupt.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/device_flags.hpp"
#include "tools/perftest/stand_in.hpp"
#include "tools/perftest/wording.hpp"

namespace rdmabench {
namespace {

void stand_in_for(const stand_in::Program& program, const Arguments& arguments) {
  const stand_in::CommandLine line(program, arguments);
  if (line.has("help")) return fmt::print("{}", stand_in::help_of(program));
  // Scripts take the second word for perftest's version, and this is the one whose output is printed.
  if (line.has("version"))
    return fmt::print("Version: 6.06 (rdmabench {} standing in for perftest)\n", tool_version());
  if (line.names_simulator()) {
    DeviceFlags device;
    device.take_devices(*line.text("ib-dev"));
    device.apply();
  }
  catch_interrupts();
  (line.host() ? stand_in::run_client : stand_in::run_server)(line);
}

}  // namespace

int perftest_command(const Arguments& arguments) {
  const stand_in::Program* program = arguments.empty() ? nullptr : stand_in::program_named(arguments.front());
  if (program == nullptr) {
    const std::string names = fmt::format(
        "{}", fmt::join(std::views::transform(stand_in::all_programs(), &stand_in::Program::name), ", "));
    if (arguments.empty() || (arguments.front() != "-h" && arguments.front() != "--help"))
      throw UsageError(fmt::format("name one of perftest's programs first: {}", names));
    fmt::print(
        "Runs as one of perftest's programs, with its flags and its output. Both ends must be rdmabench.\n"
        "Usage: rdmabench perftest NAME [FLAGS] [HOST]\n\n{}\n"
        "'rdmabench perftest NAME --help' lists its flags. A link of that name to rdmabench does the same.\n"
        "\nExample: rdmabench perftest ib_write_bw -d mlx5_0 --report_gbits host-b\n",
        help_row("NAME", "one of " + names));
    return exit_ok;
  }
  // Like perftest, it has one status for all that goes wrong.
  try {
    stand_in_for(*program, {arguments.begin() + 1, arguments.end()});
    return exit_ok;
  } catch (const std::exception& error) {
    print_notice(stand_in::with_perftest_flags(error.what()));
    return exit_failed;
  }
}

}  // namespace rdmabench
