#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <span>

#include "common/error.hpp"
#include "common/host_list.hpp"
#include "tools/fleet/findings.hpp"

namespace rdmabench::fleet {
namespace {

std::string scan_heading(const FleetFindings& findings, const Result& result) {
  std::set<std::string> hosts;
  for (const NodeStanding& node : findings.nodes) hosts.insert(node.host);
  std::string text =
      fmt::format("fleet: {} nodes on {} host{}, in {} round{}\n", findings.nodes.size(), hosts.size(),
                  hosts.size() == 1 ? "" : "s", findings.rounds, findings.rounds == 1 ? "" : "s");
  text += caveats_about_devices(result);
  if (std::ranges::count(result.points, "loopback", &PointResult::path) > 0)
    text += "  The path of some pairs is loopback, not the wire: no cable or switch is measured there.\n";
  return text;
}

std::string norm_table(const FleetFindings& findings) {
  constexpr std::string_view row = "{:<{}}  {:>5}  {:>12}  {:>12}  {:>12}  {:>12}  {:>12}\n";
  const auto label_of = [](const ModelNorm& norm) {
    return "  " + norm.quantity.substr(norm.quantity.find(':') + 1);
  };
  size_t width = 40;
  for (const ModelNorm& norm : findings.norms) width = std::max(width, label_of(norm).size());
  std::string text;
  const std::string* model = nullptr;
  for (const ModelNorm& norm : findings.norms) {
    if (model == nullptr || *model != norm.model)
      text += '\n' + fmt::format(row, printable(norm.model), width, "nodes", "best nodes", "median", "worst",
                                 "limit", "of line rate");
    model = &norm.model;
    const auto quantity = std::ranges::find(findings.quantities, norm.quantity, &Quantity::name);
    std::vector<double> values;
    for (const NodeStanding& node : findings.nodes) {
      const auto& value = node.values[quantity - findings.quantities.begin()];
      if (value && node.model == norm.model) values.push_back(*value);
    }
    const double worst = quantity->higher_is_better ? std::ranges::min(values) : std::ranges::max(values);
    text += fmt::format(row, label_of(norm), width, norm.nodes, format_figure(*quantity, norm.best),
                        format_figure(*quantity, norm.median), format_figure(*quantity, worst),
                        norm.limit ? format_figure(*quantity, *norm.limit) : "-",
                        norm.line_rate_share ? fmt::format("{:.0f}%", 100 * *norm.line_rate_share) : "-");
  }
  return text;
}

// By host, unless that would leave no node to test against. Only those that could take part are worth a try.
std::string names_to_retest(const FleetFindings& findings) {
  std::set<std::string> hosts;
  std::set<int> ranks;
  for (const Suspect& suspect : findings.suspects) {
    if (!suspect.device) continue;
    hosts.insert(short_host_name(suspect.host));
    ranks.insert(suspect.rank);
  }
  const bool leaves_none = std::ranges::all_of(
      findings.nodes, [&](const NodeStanding& node) { return hosts.contains(short_host_name(node.host)); });
  return leaves_none ? fmt::to_string(fmt::join(ranks, ","))
                     : compress_host_list({hosts.begin(), hosts.end()});
}

std::string suspects_in(const FleetFindings& findings) {
  std::vector<std::string> lines;
  lines.reserve(findings.suspects.size());
  for (const Suspect& suspect : findings.suspects)
    lines.push_back(
        fmt::format("{} (rank {}): {}", suspect.node.value_or(suspect.host), suspect.rank, suspect.reason));
  return titled("Suspects", lines);
}

std::string verdict_of(const FleetFindings& findings) {
  std::vector<std::string> counts;
  for (const auto& [verdict, words] : {std::pair("good", "good"),
                                       {"suspect", "suspect"},
                                       {"impaired", "slow along with their whole rail or fleet"},
                                       {"unjudged", "not judged"}}) {
    if (const auto count = std::ranges::count(findings.nodes, verdict, &NodeStanding::verdict))
      counts.push_back(fmt::format("{} {}", count, words));
  }
  const std::string tally = fmt::format("Of {} nodes: {}.", findings.nodes.size(), fmt::join(counts, ", "));
  if (findings.verdict == Verdict::inconclusive)
    return fmt::format("\nVerdict: CANNOT TELL. {} Nothing is known to be bad.\n", tally);
  if (findings.verdict == Verdict::bad) {
    return fmt::format(
        "\nVerdict: BAD. {}{}\n", tally,
        findings.suspects.empty() ? " No single node is to blame, so there is no host list." : "");
  }
  const bool has_bound =
      std::ranges::any_of(findings.norms, [](const ModelNorm& norm) { return norm.bound.has_value(); });
  return fmt::format(
      "\nVerdict: GOOD. {} No suspects.\n{}", tally,
      has_bound ? "" : "This traffic cannot fill a link, so the nodes were compared only with each other.\n");
}

std::string what_to_drain(const FleetFindings& findings) {
  if (findings.suspects.empty()) return "";
  std::string text = fmt::format("Suspect hosts: {}\n", printable(findings.host_list));
  std::string again = printable(names_to_retest(findings));
  // Host names come from peers, and this is meant for a shell.
  std::erase(again, '\'');
  if (again.empty()) return text;
  const bool all_took_part = std::ranges::all_of(
      findings.suspects, [](const Suspect& suspect) { return suspect.device.has_value(); });
  return text + fmt::format("To test just those {}again, add: --only '{}'\n",
                            all_took_part ? "" : "that took part ", again);
}

}  // namespace

std::string titled(const std::string& title, const std::vector<std::string>& lines, size_t most_lines) {
  if (lines.empty()) return "";
  std::string text = '\n' + title + '\n';
  for (const std::string& line : std::span(lines).first(std::min(most_lines, lines.size())))
    text += "  " + printable(line) + '\n';
  return lines.size() > most_lines
             ? text + fmt::format("  and {} more, in the result\n", lines.size() - most_lines)
             : text;
}

std::string list_differences(const std::vector<ConfigMismatch>& differences) {
  std::vector<std::string> lines;
  lines.reserve(differences.size());
  for (const ConfigMismatch& mismatch : differences)
    lines.push_back(fmt::format("{} {} instead of {}: {}", mismatch.what, mismatch.found, mismatch.usual,
                                first_few(mismatch.where)));
  return titled("Settings that differ", lines);
}

std::string caveats_about_devices(const Result& result) {
  std::string text;
  std::set<std::string> kinds;
  for (const HostInfo& host : result.hosts) {
    for (const DeviceInfo& device : host.devices) kinds.insert(device.kind);
  }
  if (kinds.contains("simulated")) text += "  The NICs are simulated: these figures are not a real NIC's.\n";
  if (kinds.contains("software"))
    text += "  A software device does its work on the CPU: these figures are not a real NIC's.\n";
  return text;
}

std::vector<std::string> warnings_to_print(const Result& result) {
  constexpr size_t most = 8;
  std::set<std::string> warnings(result.warnings.begin(), result.warnings.end());
  for (const PointResult& point : result.points)
    warnings.insert(point.warnings.begin(), point.warnings.end());
  std::vector<std::string> lines;
  std::for_each_n(warnings.begin(), std::min(most, warnings.size()),
                  [&](const std::string& warning) { lines.push_back("warning: " + warning); });
  if (warnings.size() > most)
    lines.push_back(fmt::format("{} more warnings are in the result", warnings.size() - most));
  return lines;
}

std::string summary_of(const FleetFindings& findings, const Result& result) {
  std::vector<std::string> paths;
  paths.reserve(findings.bad_paths.size());
  for (const BadPath& path : findings.bad_paths)
    paths.push_back(fmt::format("{} and {}: {}", path.first, path.second, path.text));
  std::set<std::string> troubles;
  for (const PointResult& point : result.points) {
    if (point.reason) troubles.insert(*point.reason);
  }
  std::vector<std::string> rails;
  rails.reserve(findings.bad_rails.size());
  for (const BadRail& rail : findings.bad_rails) rails.push_back(rail.rail + ": " + rail.text);
  constexpr size_t most_troubles = 5;
  return scan_heading(findings, result) + norm_table(findings) + list_differences(findings.differences) +
         titled("Why pairs failed or were skipped", {troubles.begin(), troubles.end()}, most_troubles) +
         titled("Could not be judged", findings.notes) +
         titled("The whole fleet falls short", findings.shortfalls) + titled("Bad rails", rails) +
         titled("Bad paths between good nodes", paths) + titled("Other faults", findings.faults) +
         suspects_in(findings) + verdict_of(findings) + what_to_drain(findings);
}

}  // namespace rdmabench::fleet
