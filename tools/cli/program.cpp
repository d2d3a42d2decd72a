#include <fmt/format.h>

#include <array>

#include <csignal>
#include <system_error>
#include "common/error.hpp"
#include "common/host.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/process.hpp"
#include "tools/cli/simulator.hpp"
#include "tools/perftest/program.hpp"

namespace rdmabench {
namespace {

struct Command {
  const char* name;
  int (*run)(const Arguments&);
  const char* summary;
};

constexpr std::array commands = {
    Command{"run", run_command, "measure a benchmark or a suite, print a table and write a result file"},
    Command{"serve", serve_command, "run the server side (an agent) for clients on other hosts"},
    Command{"copy", copy_command, "copy files to an agent over RDMA, and say what limits the rate"},
    Command{"doctor", doctor_command, "check that this host, and the path to a peer, are set up well"},
    Command{"list", list_command, "show the benchmarks, axes, devices and simulated profiles"},
    Command{"characterize", characterize_command,
            "find a NIC's limits and best settings within a time budget"},
    Command{"search", search_command, "look for workloads that a NIC handles badly"},
    Command{"compare", compare_command, "say whether a result is worse than a baseline, or breaks a limit"},
    Command{"perftest", perftest_command,
            "run as ib_write_bw or another perftest program, with its flags and output"},
    Command{"import", import_command, "turn perftest logs into a result file"},
    Command{"export", export_command, "write a result as CSV, Google Benchmark JSON or Prometheus text"},
    Command{"plot", plot_command, "draw figures from result files"},
    Command{"report", report_command, "make one self-contained HTML page of results"},
    Command{"calibrate", calibrate_command, "check rdmabench's own accuracy on this host"},
    Command{"with-sim", with_sim_command, "run any verbs program on the simulated NIC"},
    Command{"recover", recover_command, "rebuild the result of a run that was killed"},
};

void print_usage(std::FILE* stream) {
  fmt::print(stream,
             "rdmabench measures RDMA devices, and turns the results into verdicts and figures.\nUsage: "
             "rdmabench COMMAND [FLAGS]\n\n");
  for (const Command& command : commands) fmt::print(stream, "  {:<14}{}\n", command.name, command.summary);
  fmt::print(stream, "\n'rdmabench COMMAND --help' lists its flags. To start: rdmabench run latency\n");
}

int dispatch(const Arguments& arguments) {
  if (arguments.empty()) {
    print_usage(stderr);
    return exit_usage;
  }
  const std::string& name = arguments.front();
  if (name == "-h" || name == "--help" || name == "help") {
    print_usage(stdout);
    return exit_ok;
  }
  if (name == "--version") {
    fmt::print("rdmabench {}\n", tool_version());
    return exit_ok;
  }
  for (const Command& command : commands) {
    if (name == command.name) return command.run({arguments.begin() + 1, arguments.end()});
  }
  throw UsageError(fmt::format("there is no command '{}'; 'rdmabench --help' lists them", name));
}

}  // namespace

void print_notice(const std::string& text) {
  std::fprintf(stderr, "rdmabench: %s\n", printable(text).c_str());
}

int run_program(int count, char** words) {
  try {
    // A closed pipe must not end a command before it has written its files.
    std::signal(SIGPIPE, SIG_IGN);
    started_with().assign(words, words + count);
    follow_simulator();
    if (count > 0 && stand_in::program_named(words[0]) != nullptr) return perftest_command(started_with());
    return dispatch({words + 1, words + count});
  } catch (const UsageError& error) {
    print_notice(error.what());
    return exit_usage;
  } catch (const std::exception& error) {
    const auto* from_system = dynamic_cast<const std::system_error*>(&error);
    if (from_system != nullptr && from_system->code() == std::errc::broken_pipe) return 128 + SIGPIPE;
    print_notice(error.what());
    return exit_failed;
  }
}

}  // namespace rdmabench
