#include <fmt/format.h>

#include "common/command_words.hpp"
#include "common/error.hpp"
#include "common/files.hpp"
#include "common/interrupt.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/end_flags.hpp"
#include "tools/search/launch.hpp"
#include "tools/search/summary.hpp"
#include "tools/sweep/runner.hpp"

namespace rdmabench {
namespace {

void add_search_flags(Flags& flags, search::Request& request) {
  flags.value("--budget", "TIME", "stop after this long, counting resumed runs too (default: 10min)",
              [&](const std::string& text) {
                request.budget = parse_duration(text);
                if (request.budget < std::chrono::seconds(1))
                  throw UsageError(fmt::format(
                      "'{}' is too short to find anything; give at least 1s, and better 2min", text));
              });
  flags.value("--points", "N",
              "measure at most this many workloads (default: 150 per minute of the budget, and at least 300)",
              [&](const std::string& text) { request.points = parse_in_range(text, 1, 100'000); });
  flags.value("--seed", "N", "seed for the search and the payloads (default: random; the result records it)",
              [&](const std::string& text) { request.seed = parse_in_range(text, 0, largest_seed); });
  flags.value("-o,--output", "FILE",
              "the result file (default: results/search-TIME-ID.json); an old file is kept as a backup",
              [&](const std::string& text) {
                if (text.empty()) throw UsageError("the name is empty; give one like search.json");
                request.output = text;
              });
  flags.toggle("--resume", "continue the search whose result is --output", request.resume);
  flags.value("--label", "TEXT", "a name for this run in figures and reports",
              [&](const std::string& text) { request.label = text; });
}

void name_the_search(search::Request& request) {
  const LaunchName launch = name_launch("search");
  request.coordinator.meet.launch_id = launch.id;
  request.started_at = launch.started_at;
  if (!request.output.empty()) return check_writable(request.output, "--output");
  request.output = "results/" + launch.file_name;
  make_folder_for(request.output, "--output");
}

}  // namespace

int search_command(const Arguments& arguments) {
  search::Request request;
  Flags flags(
      "search",
      "Looks for workloads that a NIC handles badly, and finds the conditions that trigger each.\n"
      "Use a NIC and a fabric that nobody else needs: the loads can stall a NIC or cause pause storms.",
      "Exit status: 0 nothing found, 1 an anomaly found, 2 bad usage, 3 cannot tell.\n"
      "Example: rdmabench search --peer host-b --budget 10min -o search.json");
  add_search_flags(flags, request);
  EndFlags ends(request.coordinator, request.settings);
  ends.add_to(flags);
  if (!flags.parse(arguments)) return exit_ok;
  if (request.coordinator.peers.size() > 1)
    throw UsageError("--peer: a search is of one path; name one agent");
  if (request.resume && (request.output.empty() || is_stream(request.output)))
    throw UsageError("--resume goes on with a result file; name it with -o, as in: -o search.json --resume");
  ends.apply();
  request.end_flags = uses_of_flags(
      arguments, fmt::format("{} {} {} -R --rdma-cm --cpus= --peer-cpus= --timeout= --token-file= --no-token",
                             own_port_flags, peer_flags, peer_port_flags));
  name_the_search(request);
  catch_interrupts();

  const Result result = search::search_device(request);
  std::fputs(search::summary_text(result).c_str(), stdout);
  std::fflush(stdout);
  if (result.stopped)
    print_notice(fmt::format("the search ended early: {}; --resume goes on with it", *result.stopped));
  print_notice("the result is in " + name_of_output(request.output));
  const search::Conclusion conclusion = search::conclusion_of(result);
  if (conclusion == search::Conclusion::found) return exit_failed;
  return conclusion == search::Conclusion::none ? exit_ok : exit_inconclusive;
}

}  // namespace rdmabench
