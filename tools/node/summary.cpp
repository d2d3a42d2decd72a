#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/text.hpp"
#include "common/units.hpp"
#include "tools/node/findings.hpp"
#include "tools/suspects/bounds.hpp"

namespace rdmabench::node {
namespace {

using fleet::titled;
using Row = std::vector<std::string>;

std::string gigabits(std::optional<double> rate) {
  return !rate              ? "- "
         : *rate >= 99.95e9 ? fmt::format("{:.0f} ", *rate / 1e9)
                            : fmt::format("{:.3g} ", *rate / 1e9);
}

std::string cell_of(const PathStanding& path) {
  if (!path.value)
    return path.verdict == "failing" ? "FAILED " : path.verdict == "damaging" ? "DAMAGED " : "skipped ";
  std::string cell = gigabits(path.value);
  cell.back() = path.verdict == "good" || path.role == "cross" ? ' ' : path.verdict == "unjudged" ? '?' : '*';
  return cell;
}

// Columns with nothing below their heads are left out.
std::string table_of(const std::string& title, const std::vector<Row>& rows) {
  std::vector<std::string> lines(rows.size());
  for (size_t column = 0; column < rows.front().size(); ++column) {
    size_t width = 0;
    for (const Row& row : rows) width = std::max(width, row[column].size());
    if (std::all_of(rows.begin() + 1, rows.end(), [&](const Row& row) { return row[column].empty(); }))
      continue;
    for (size_t row = 0; row < rows.size(); ++row) {
      const std::string& cell = rows[row][column];
      lines[row] += column == 0 ? fmt::format("{:<{}}", cell, width) : fmt::format("  {:>{}}", cell, width);
    }
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  return rows.size() > 1 ? titled(title, lines, lines.size()) : "";
}

bool is_of(const PathStanding& path, const DeviceInfo& port) {
  return path.device == port.name && path.port == port.port;
}

// A row for each port, and another for each further GPU of it.
std::string table_of_ports(const NodeFindings& findings, const std::vector<DeviceInfo>& ports) {
  const Row head = {"port", "link ", "PCIe ",     "memory",     "host ",   "all-host ",
                    "GPU",  "gpu ",  "gpu-read ", "gpu-write ", "all-gpu "};
  const auto column = [&](const std::string& name) { return std::ranges::find(head, name) - head.begin(); };
  std::vector<Row> rows = {head};
  for (const DeviceInfo& port : ports) {
    const auto first = std::ssize(rows);
    rows.emplace_back(head.size());
    rows.back()[0] = name_in_full(port);
    rows.back()[column("link ")] = gigabits(fleet::line_rate_of(port));
    for (const PathStanding& path : findings.paths) {
      if (!is_of(path, port) || (path.role != "own" && path.role != "together")) continue;
      auto row = rows.begin() + first;
      if (path.quantity == "host") {
        (*row)[column("PCIe ")] = path.pcie_ceiling ? gigabits(path.pcie_ceiling) : "";
        (*row)[column("memory")] = path.from;
      } else if (path.quantity != "all-host") {
        const std::string& gpu = path.quantity == "gpu-write" ? path.to : path.from;
        row = std::find_if(row, rows.end(), [&](const Row& one) {
          return one[column("GPU")] == gpu || one[column("GPU")].empty();
        });
        if (row == rows.end()) row = rows.emplace(row, head.size());
        (*row)[column("GPU")] = gpu;
      }
      (*row)[column(path.quantity + ' ')] = cell_of(path);
    }
  }
  return table_of("Loopback bandwidth in Gb/s (all-: with all ports at once, *: slow, ?: not judged)", rows);
}

std::string table_of_matrix(const NodeFindings& findings, const std::vector<DeviceInfo>& ports) {
  if (!findings.matrix) return "";
  std::vector<Row> rows = {{"port"}};
  for (const std::string& store : findings.stores) rows.front().push_back(store + ' ');
  for (const DeviceInfo& port : ports) {
    Row& row = rows.emplace_back(rows.front().size());
    row[0] = name_in_full(port);
    for (const PathStanding& path : findings.paths) {
      if (is_of(path, port) && path.from == path.to && path.role != "together")
        row[1 + std::ranges::find(findings.stores, path.from) - findings.stores.begin()] = cell_of(path);
    }
  }
  return table_of("Gb/s of each port in each NUMA node's and GPU's memory", rows);
}

std::string unusual_verb(const Result& result) {
  if (result.points.empty()) return "";
  const NamedValues& params = result.points.front().params;
  const auto word = [&](const char* name) { return upper_case(to_text(*params.find(name))); };
  if (word("transport") == "RC") return "";
  return fmt::format("  The ports move the data by {} {}s of {}.\n", word("transport"), word("op"),
                     format_size(std::get<int64_t>(*params.find("size"))));
}

std::string verdict_line(const NodeFindings& findings) {
  std::vector<std::string> counts;
  for (const auto& [verdict, words] : {std::pair("good", "good"),
                                       {"impaired", "slow along with all similar parts"},
                                       {"unjudged", "not judged"}}) {
    if (const auto count = std::ranges::count(findings.parts, verdict, &PartStanding::verdict))
      counts.push_back(fmt::format("{} {}", count, words));
  }
  const std::string tally = counts.empty() ? "" : fmt::format(" Parts: {}.", fmt::join(counts, ", "));
  if (findings.verdict == fleet::Verdict::good)
    return fmt::format("\nVerdict: GOOD.{} No suspects.\n", tally);
  if (findings.verdict == fleet::Verdict::inconclusive)
    return fmt::format("\nVerdict: CANNOT TELL.{} Nothing is known to be bad.\n", tally);
  std::vector<std::string> names;
  names.reserve(findings.suspects.size());
  for (const SuspectPart& suspect : findings.suspects) names.push_back(suspect.part);
  return fmt::format("\nVerdict: BAD.{} {}\n", tally,
                     names.empty() ? "No single part is to blame."
                                   : printable(fmt::format("Suspects: {}.", fmt::join(names, ", "))));
}

}  // namespace

std::string summary_of(const NodeFindings& findings, const Result& result) {
  const HostInfo& host = result.hosts.front();
  std::vector<std::string> suspects;
  for (const SuspectPart& suspect : findings.suspects) {
    const bool names_address = suspect.address && !suspect.part.ends_with(*suspect.address);
    suspects.push_back(
        suspect.part + (names_address ? " at " + *suspect.address : "") +
        (suspect.kind == "port" ? "" : fmt::format(", for {}", fmt::join(suspect.ports, ", "))));
    for (const fleet::Evidence& evidence : suspect.evidence) suspects.push_back("  " + evidence.text);
  }
  std::vector<std::string> paths;
  paths.reserve(findings.bad_paths.size());
  for (const fleet::BadPath& path : findings.bad_paths) paths.push_back(path.text);
  const bool has_made_up_gpus = std::ranges::count(host.gpus, "simulated", &GpuInfo::kind) > 0;
  return fmt::format("node: {} and {} on {}\n", counted(host.devices.size(), "working port"),
                     counted(host.gpus.size(), "GPU"), printable(findings.host)) +
         fleet::caveats_about_devices(result) + (has_made_up_gpus ? "  The GPUs are simulated.\n" : "") +
         unusual_verb(result) + table_of_ports(findings, host.devices) +
         table_of_matrix(findings, host.devices) + fleet::list_differences(findings.differences) +
         titled("Not tested", findings.not_tested) + titled("Could not be judged", findings.notes) +
         titled("The whole host falls short", findings.shortfalls) +
         titled("Bad paths between good parts", paths) + titled("Other faults", findings.faults) +
         titled("Suspects", suspects) + verdict_line(findings);
}

}  // namespace rdmabench::node
