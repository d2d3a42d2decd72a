#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <span>

#include "common/error.hpp"
#include "common/host_list.hpp"
#include "fleet/findings.hpp"

namespace rdmabench::fleet {
namespace {

// The result file has the rest.
constexpr size_t most_lines = 40;

std::string first_few(const std::vector<std::string>& names) {
  constexpr size_t few = 6;
  const std::string some =
      fmt::to_string(fmt::join(std::span(names).first(std::min(few, names.size())), ", "));
  return names.size() > few ? fmt::format("{} and {} more", some, names.size() - few) : some;
}

std::string titled(const std::string& title, const std::vector<std::string>& lines) {
  if (lines.empty()) return "";
  std::string text = '\n' + title + '\n';
  for (const std::string& line : std::span(lines).first(std::min(most_lines, lines.size())))
    text += "  " + printable(line) + '\n';
  return lines.size() > most_lines
             ? text + fmt::format("  and {} more, in the result\n", lines.size() - most_lines)
             : text;
}

std::string scan_heading(const FleetFindings& findings, const Result& result) {
  std::set<std::string> hosts;
  for (const NodeStanding& node : findings.nodes) hosts.insert(node.host);
  std::string text =
      fmt::format("fleet: {} nodes on {} host{}, in {} round{}\n", findings.nodes.size(), hosts.size(),
                  hosts.size() == 1 ? "" : "s", findings.rounds, findings.rounds == 1 ? "" : "s");
  std::set<std::string> kinds;
  for (const HostInfo& host : result.hosts) {
    for (const DeviceInfo& device : host.devices) kinds.insert(device.kind);
  }
  if (kinds.contains("simulated")) text += "  The NICs are simulated: these figures are not a real NIC's.\n";
  if (kinds.contains("software"))
    text += "  A software device does its work on the CPU: these figures are not a real NIC's.\n";
  if (std::ranges::count(result.points, "loopback", &PointResult::path) > 0)
    text += "  The path of some pairs is loopback, not the wire: no cable or switch is measured there.\n";
  return text;
}

std::string norm_table(const FleetFindings& findings) {
  constexpr std::string_view row = "{:<40}  {:>5}  {:>12}  {:>12}  {:>12}  {:>12}  {:>9}\n";
  std::string text;
  const std::string* model = nullptr;
  for (const ModelNorm& norm : findings.norms) {
    if (model == nullptr || *model != norm.model)
      text += '\n' + fmt::format(row, printable(norm.model), "nodes", "best", "median", "worst", "limit",
                                 "line rate");
    model = &norm.model;
    const auto quantity = std::ranges::find(findings.quantities, norm.quantity, &Quantity::name);
    std::vector<double> values;
    for (const NodeStanding& node : findings.nodes) {
      const auto& value = node.values[quantity - findings.quantities.begin()];
      if (value && node.model == norm.model) values.push_back(*value);
    }
    auto [best, worst] = std::ranges::minmax(values);
    if (quantity->higher_is_better) std::swap(best, worst);
    text +=
        fmt::format(row, "  " + norm.quantity.substr(norm.quantity.find(':') + 1), norm.nodes,
                    format_figure(*quantity, best), format_figure(*quantity, norm.median),
                    format_figure(*quantity, worst), norm.limit ? format_figure(*quantity, *norm.limit) : "-",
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

std::string verdict_of(const FleetFindings& findings, const Result& result) {
  if (findings.suspects.empty()) {
    if (!result.complete) return "\nNo suspects so far.\n";
    return findings.judged ? "\nNo suspects.\n" : "\nNo node was judged by its speed.\n";
  }
  std::vector<std::string> lines;
  lines.reserve(findings.suspects.size());
  for (const Suspect& suspect : findings.suspects)
    lines.push_back(
        fmt::format("{} (rank {}): {}", suspect.node.value_or(suspect.host), suspect.rank, suspect.reason));
  std::string text =
      titled("Suspects", lines) + fmt::format("\nSuspect hosts: {}\n", printable(findings.host_list));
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

std::string summary_of(const FleetFindings& findings, const Result& result) {
  std::vector<std::string> differences;
  differences.reserve(findings.differences.size());
  for (const Oddity& oddity : findings.differences)
    differences.push_back(fmt::format("{} {} in place of {}: {}", oddity.what, oddity.found, oddity.usual,
                                      first_few(oddity.where)));
  std::vector<std::string> paths;
  paths.reserve(findings.bad_paths.size());
  for (const BadPath& path : findings.bad_paths)
    paths.push_back(fmt::format("{} and {}: {}", path.first, path.second, path.text));
  std::set<std::string> troubles;
  for (const PointResult& point : result.points) {
    if (point.reason) troubles.insert(*point.reason);
  }
  return scan_heading(findings, result) + norm_table(findings) +
         titled("Below line rate", findings.shortfalls) + titled("Not uniform", differences) +
         titled("Bad paths between good nodes", paths) +
         titled("Why pairs failed or were skipped", {troubles.begin(), troubles.end()}) +
         titled("Notes", findings.notes) + verdict_of(findings, result);
}

}  // namespace rdmabench::fleet
