#include "tools/characterize/characterize.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/interrupt.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/end_flags.hpp"
#include "tools/sweep/runner.hpp"

namespace rdmabench {
namespace {

void add_study_flags(Flags& flags, characterize::Request& request) {
  flags.value("--budget", "TIME",
              "stop after this long, or sooner if nothing is left to measure (default: 10min)",
              [&](const std::string& text) {
                request.budget = parse_duration(text);
                if (request.budget < std::chrono::seconds(1))
                  throw UsageError(fmt::format(
                      "'{}' is too short to learn anything; give at least 1s, and better 60s", text));
              });
  flags.value("-o,--output", "FILE",
              "the result file (default: results/characterize-TIME-ID.json); an old file is kept as a backup",
              [&](const std::string& text) {
                if (text.empty()) throw UsageError("the name is empty; give one like nic.json");
                request.output = text;
              });
  flags.value("--label", "TEXT", "the name of this run in figures and reports",
              [&](const std::string& text) { request.label = text; });
}

void name_the_study(characterize::Request& request) {
  const LaunchName launch = name_launch("characterize");
  request.seed = std::random_device()();
  request.coordinator.meet.launch_id = launch.id;
  request.started_at = launch.started_at;
  if (!request.output.empty()) return check_writable(request.output, "--output");
  request.output = "results/" + launch.file_name;
  make_folder_for(request.output, "--output");
}

int exit_status_of_study(const characterize::Study::Outcome& outcome) {
  const Result& result = outcome.result;
  const auto count = [&](Status status) {
    return std::ranges::count(result.points, status, &PointResult::status);
  };
  if (result.stopped || count(Status::failed) > 0) return exit_failed;
  if (count(Status::ok) > 0) return exit_ok;
  print_notice(outcome.wanted_more_time
                   ? "nothing was measured in the time; raise --budget"
                   : "no point can run here; the first because " + result.points.front().reason.value_or(""));
  return exit_usage;
}

}  // namespace

int characterize_command(const Arguments& arguments) {
  characterize::Request request;
  Flags flags(
      "characterize",
      "Measures a NIC's latency, bandwidth, message rate and caches, and finds the settings that suit it.\n"
      "It prints a summary and writes a result, from which 'rdmabench report' makes a page.",
      "Example: rdmabench characterize --peer host-b --budget 5min -o nic.json");
  add_study_flags(flags, request);
  EndFlags ends(request.coordinator, request.settings);
  ends.add_to(flags);
  if (!flags.parse(arguments)) return exit_ok;
  if (request.coordinator.peers.size() > 1)
    throw UsageError("--peer: characterize measures one path; name one agent");
  ends.apply();
  name_the_study(request);
  catch_interrupts();

  const auto outcome = characterize::characterize_device(request);
  std::fputs(characterize::summary_text(outcome.summary).c_str(), stdout);
  std::fflush(stdout);
  print_notice("the result is in " + name_of_output(request.output));
  return exit_status_of_study(outcome);
}

}  // namespace rdmabench
