#include "tools/compare/retry.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/command_words.hpp"
#include "common/text.hpp"

namespace rdmabench::gate {
namespace {

using Command = std::vector<std::string>;

constexpr size_t fresh_replicates = 20;
// Linux takes 128 KiB in one argument.
constexpr size_t longest_filter = 100'000;

// For a file that has no suite section.
Command plan_in(const Command& command_line) {
  static const std::set<std::string> of_one_run = {
      "-o", "--output", "--seed", "--repetitions", "--benchmark_filter", "--benchmark_out"};
  Command command;
  for (size_t at = 1; at < command_line.size(); ++at) {
    const std::string& word = command_line[at];
    if (of_one_run.contains(word)) ++at;
    if (!of_one_run.contains(word.substr(0, word.find('=')))) command.push_back(word);
  }
  return command;
}

Command command_of(const Launch& launch) {
  Command command = stored_suite(launch).command;
  if (command.empty() && !launch.result.hosts.empty())
    command = plan_in(launch.result.hosts.front().command_line);
  return !command.empty() && command.front() == "run" ? command : Command{};
}

std::string shell_line(const std::string& program, Command words, const Command& more) {
  words.insert(words.begin(), program);
  words.insert(words.end(), more.begin(), more.end());
  std::ranges::transform(words, words.begin(), shell_quoted);
  return fmt::to_string(fmt::join(words, " "));
}

Command filter_flag(const std::string& flag, const std::vector<std::string>& names) {
  const std::string expression = expression_for(names);
  return expression.size() > longest_filter ? Command{} : Command{flag, expression};
}

struct Plan {
  std::vector<std::string> points;
  size_t repetitions = 0;
  bool by_file = false;
};

std::string measuring_line(const std::string& program, Command command, const Plan& plan,
                           const std::string& stem) {
  const Command filter = filter_flag("--benchmark_filter", plan.points);
  command.insert(command.end(), filter.begin(), filter.end());
  if (!plan.by_file) {
    const size_t repetitions = std::max(fresh_replicates, 2 * plan.repetitions);
    return shell_line(program, command, {"--repetitions", std::to_string(repetitions), "-o", stem + ".json"});
  }
  return fmt::format(
      "for n in $(seq {}); do {}\"$n\".json; done", fresh_replicates,
      shell_line(program, command, {"--repetitions", std::to_string(plan.repetitions), "-o", stem + "-"}));
}

std::string comparing_line(const Invocation& invocation, const std::string& candidate, const Command& more) {
  Command again = {"compare"};
  if (invocation.baseline.size() > 1) again.emplace_back("--baseline");
  again.insert(again.end(), invocation.baseline.begin(), invocation.baseline.end());
  if (invocation.baseline.size() > 1) again.emplace_back("--candidate");
  again.push_back(candidate);
  again.insert(again.end(), invocation.flags.begin(), invocation.flags.end());
  return shell_line(invocation.program, again, more);
}

// A launch for each of the baseline's, on the candidate's ends.
std::vector<std::string> lines_like_baseline(const Side& baseline, const Side& candidate,
                                             const Invocation& invocation) {
  const Command ends = uses_of_flags(command_of(candidate.launches().front()),
                                     fmt::format("{} {} {} --ssh-command= --remote-program= --send-program "
                                                 "--send-to= --token-file= --no-token --timeout=",
                                                 own_port_flags, peer_flags, peer_port_flags));
  const Command filter = invocation.filter.empty() || baseline.is_of_scans()
                             ? Command{}
                             : Command{"--benchmark_filter", invocation.filter};
  const std::string& folder = invocation.new_result;
  const bool is_one_file = baseline.launches().size() == 1;
  std::vector<std::string> lines;
  if (!is_one_file) lines.push_back(shell_line("mkdir", {folder}, {}));
  for (const Launch& launch : baseline.launches()) {
    Command command = {"run", "--like", launch.file};
    for (const Command* more : {&ends, &filter}) command.insert(command.end(), more->begin(), more->end());
    lines.push_back(
        shell_line(invocation.program, command,
                   {"-o", is_one_file ? folder + ".json" : fmt::format("{}/{}.json", folder, lines.size())}));
  }
  lines.push_back(
      comparing_line(invocation, is_one_file ? folder + ".json" : folder,
                     invocation.filter.empty() ? Command{} : Command{"--filter", invocation.filter}));
  return lines;
}

}  // namespace

std::vector<std::string> commands_to_measure_again(const Comparison& comparison, const Side& baseline,
                                                   const Side& candidate, const Invocation& invocation) {
  if (comparison.defaults_changed) return lines_like_baseline(baseline, candidate, invocation);
  if (comparison.outcome() == Outcome::invalid || candidate.is_of_scans()) return {};
  std::set<std::string> doubtful;
  for (const Row& row : comparison.rows) {
    if (row.verdict == Verdict::inconclusive) doubtful.insert(row.point);
  }
  // A side's files may come from several commands, one for each benchmark.
  std::map<const Launch*, Plan> plans;
  std::vector<std::string> names;
  for (const std::string& name : candidate.point_names()) {
    if (!doubtful.contains(name)) continue;
    const Occurrences measured = with_status(candidate.find(name), Status::ok);
    Plan& plan = plans[measured.front().launch];
    plan.points.push_back(name);
    plan.repetitions = std::max(plan.repetitions, measured.front().point->repetitions.size());
    plan.by_file |= measured.size() > 1;
    names.push_back(name);
  }
  if (plans.empty()) return {};

  const std::string& folder = invocation.new_result;
  const bool is_one_file = plans.size() == 1 && !plans.begin()->second.by_file;
  std::vector<std::string> lines;
  if (!is_one_file) lines.push_back(shell_line("mkdir", {folder}, {}));
  for (const auto& [launch, plan] : plans) {
    const Command command = command_of(*launch);
    if (command.empty()) return {};
    const std::string stem = is_one_file ? folder : fmt::format("{}/{}", folder, lines.size());
    lines.push_back(measuring_line(invocation.program, command, plan, stem));
  }

  // The few points of a second look cannot show the noise between launches, so it is handed on.
  Command more = filter_flag("--filter", names);
  if (comparison.launch_noise >= 0.005)
    more.insert(more.end(), {"--launch-noise", fmt::format("{:.1f}%", 100 * comparison.launch_noise)});
  lines.push_back(comparing_line(invocation, is_one_file ? folder + ".json" : folder, more));
  return lines;
}

}  // namespace rdmabench::gate
