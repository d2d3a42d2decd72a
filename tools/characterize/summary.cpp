#include "tools/characterize/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/text.hpp"

namespace rdmabench::characterize {
namespace {

std::string describe_port(const DeviceInfo& device, const HostInfo& host) {
  return fmt::format("{} on {}: {}, MTU {}{}", describe_device(device), host.hostname, device.link.protocol,
                     device.mtu, device.firmware ? ", firmware " + *device.firmware : "");
}

std::vector<std::string> describe_subject(const Ends& ends, const Result& result) {
  std::vector<std::string> lines = {describe_port(ends.device, result.hosts.front()) + '.'};
  lines.push_back(ends.loopback ? "The path is loopback, not the wire: no cable or switch is measured."
                                : "To " + describe_port(ends.peer_device, result.hosts.back()) + '.');
  for (const DeviceInfo* device : {&ends.device, &ends.peer_device}) {
    if (device->kind == "simulated")
      add_once(lines, "The NIC is simulated: these figures are not a real NIC's.");
    if (device->kind == "software")
      add_once(lines, "A software device does its work on the CPU: these figures are not a real NIC's.");
  }
  return lines;
}

std::vector<std::string> describe_found(const std::vector<Finding>& findings) {
  std::vector<std::string> lines;
  for (const Finding& finding : findings) {
    if (finding.value) lines.push_back(finding.text);
  }
  return lines;
}

// Findings with the same thing to say share a line.
std::vector<std::string> describe_missing(const std::vector<Finding>& findings) {
  std::vector<std::string> lines;
  for (const Finding& finding : findings) {
    if (finding.value) continue;
    std::vector<std::string> titles;
    for (const Finding& other : findings) {
      if (!other.value && other.text == finding.text) titles.push_back(other.title);
    }
    add_once(lines, fmt::format("{}: {}", fmt::join(titles, "; "), finding.text));
  }
  return lines;
}

std::vector<std::string> describe_run(const Result& result, const TimeUse& time_use) {
  const auto count = [&](Status status) {
    return std::ranges::count(result.points, status, &PointResult::status);
  };
  std::vector<std::string> lines = {
      fmt::format("{} measured, {} skipped and {} failed, in {} of a budget of {}.",
                  counted(count(Status::ok), "point"), count(Status::skipped), count(Status::failed),
                  format_duration(time_use.spent), format_duration(time_use.budget))};
  if (result.stopped) {
    lines.push_back(fmt::format("It stopped early: {}.", *result.stopped));
  } else if (!time_use.unfinished.empty()) {
    lines.push_back(fmt::format("A larger --budget would add to: {}.", fmt::join(time_use.unfinished, ", ")));
  }
  const auto failed = std::ranges::find(result.points, Status::failed, &PointResult::status);
  if (failed != result.points.end())
    lines.push_back(as_sentence(fmt::format("failed: {}: {}", failed->name, failed->reason.value_or(""))));
  for (const std::string& warning : result.warnings) lines.push_back(as_sentence("warning: " + warning));
  return lines;
}

std::string wrap_line(const std::string& line) {
  constexpr size_t width = 100;
  std::string text;
  std::string row = " ";
  for (const std::string& word : split(printable(line), ' ')) {
    if (row.size() + 1 + word.size() > width && !trim(row).empty()) text += std::exchange(row, "   ") + '\n';
    row += ' ' + word;
  }
  return text + row + '\n';
}

}  // namespace

Summary summarize_findings(const Ends& ends, const Result& result, const Conclusions& conclusions,
                           const TimeUse& time_use) {
  Summary summary = {{"Device", describe_subject(ends, result)},
                     {"Figures", describe_found(conclusions.findings)},
                     {"Settings to use", conclusions.settings},
                     {"What seems to be the limit", conclusions.limits},
                     {"Not found", describe_missing(conclusions.findings)},
                     {"This run", describe_run(result, time_use)}};
  std::erase_if(summary, [](const SummarySection& section) { return section.lines.empty(); });
  return summary;
}

std::string summary_text(const Summary& summary) {
  std::string text;
  for (const SummarySection& section : summary) {
    text += (text.empty() ? "" : "\n") + section.title + '\n';
    for (const std::string& line : section.lines) text += wrap_line(line);
  }
  return text;
}

}  // namespace rdmabench::characterize
