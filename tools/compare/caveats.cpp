#include "tools/compare/caveats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "common/host_list.hpp"
#include "common/text.hpp"
#include "tools/compare/wording.hpp"
#include "tools/suspects/by_node.hpp"

namespace rdmabench::gate {
namespace {

// Whether every repetition of every point had the devices opened anew.
bool samples_launches(const Launch& launch) {
  return std::ranges::all_of(launch.result.points, [](const PointResult& point) {
    std::set<std::optional<int64_t>> launches;
    for (const Repetition& repetition : point.repetitions) launches.insert(repetition.launch);
    return launches.size() == point.repetitions.size();
  });
}

void note_replication(const Side& baseline, const Side& candidate, Comparison& comparison) {
  constexpr size_t advised = 5;
  const bool is_history = (baseline.launches().size() > 1) != (candidate.launches().size() > 1);
  std::set<Replication> levels;
  bool too_few = false;
  for (const Row& row : comparison.rows) {
    if (row.replication) levels.insert(*row.replication);
    const size_t of_files =
        baseline.launches().size() > 1 ? row.baseline_replicates : row.candidate_replicates;
    too_few |= row.mann_whitney_p && std::min(row.baseline_replicates, row.candidate_replicates) < advised;
    too_few |= is_history && row.interval && of_files < advised;
  }
  std::vector<std::string> notes;
  if (levels.contains(Replication::none)) {
    comparison.remarks.emplace_back(
        "Some figures were measured only once, so noise cannot be told from a change. A single perftest run "
        "is judged by the threshold alone, and a limit by the single value. Compare folders of several "
        "results to get intervals.");
  }
  if (levels.contains(Replication::repetition)) {
    const bool relaunched = std::ranges::all_of(baseline.launches(), samples_launches) &&
                            std::ranges::all_of(candidate.launches(), samples_launches);
    notes.push_back(fmt::format(
        "Where a point is in one file, each repetition counts as one sample. {}, so the intervals leave out "
        "what {} changes by itself. To include that, compare folders of several results.",
        relaunched ? "The devices were reopened for each, but without a reboot"
                   : "The devices stayed open throughout",
        relaunched ? "a reboot" : "a new run or a reboot"));
  }
  if (levels.contains(Replication::file)) {
    notes.push_back(fmt::format(
        "{}. Unless they come from separate boots, this cannot show what a reboot changes by "
        "itself, and it says "
        "nothing of other hosts.",
        is_history ? "The single result is judged against each point's variation among the other side's files"
                   : "Each file counts as one sample"));
  }
  if (too_few)
    notes.push_back(fmt::format(
        "Fewer than {} samples on a side are weak evidence; measure 10 repetitions or files.", advised));
  comparison.notes.insert(comparison.notes.begin(), notes.begin(), notes.end());
}

// A point counts with the figure that lost most.
std::string describe_set_aside(const Comparison& comparison, const Side& side, SetAsideCounts Row::* counts) {
  std::map<std::string_view, SetAsideCounts> points;
  for (const Row& row : comparison.rows) {
    SetAsideCounts& most = points[row.point];
    const SetAsideCounts& own = row.*counts;
    most = {std::max(most.disturbed, own.disturbed), std::max(most.outliers, own.outliers),
            std::max(most.files, own.files)};
  }
  SetAsideCounts sum;
  for (const auto& [name, most] : points) {
    sum = {sum.disturbed + most.disturbed, sum.outliers + most.outliers,
           sum.files + (most.files > 0 ? 1 : 0)};
    for (const Occurrence& occurrence : side.find(std::string(name)))
      sum.disturbed += occurrence.point->set_aside.size();
  }
  std::vector<std::string> parts;
  if (sum.disturbed > 0) parts.push_back(count_of(sum.disturbed, "disturbed repetition"));
  if (sum.outliers > 0) parts.push_back(count_of(sum.outliers, "outlier"));
  if (sum.files > 0) parts.push_back("an outlying file at " + count_of(sum.files, "point"));
  return some_of(parts);
}

void remark_on_noise(const Side& baseline, const Side& candidate, Comparison& comparison) {
  constexpr double notable_host_change = 0.05;
  constexpr double notable_launch_noise = 0.01;
  if (const auto& host = comparison.host_change; host && std::abs(host->log_ratio) > notable_host_change) {
    comparison.remarks.push_back(host->log_ratio > 0
                                     ? fmt::format("The host {} was {:.0f}% slower for the candidate; check "
                                                   "its load, clock rate and BIOS settings.",
                                                   host->host, 100 * std::expm1(host->log_ratio))
                                     : fmt::format("The hosts were {:.0f}% faster for the candidate, which "
                                                   "can hide a loss where the CPU is the limit.",
                                                   100 * std::expm1(-host->log_ratio)));
  }
  if (comparison.launch_noise > notable_launch_noise) {
    comparison.remarks.push_back(
        fmt::format("Points vary by about {:.1f}% from run to run, beyond the noise within a run; the "
                    "intervals are wider for that.",
                    100 * comparison.launch_noise));
  }
  const std::string before = describe_set_aside(comparison, baseline, &Row::baseline_set_aside);
  const std::string after = describe_set_aside(comparison, candidate, &Row::candidate_set_aside);
  if (before.empty() && after.empty()) return;
  comparison.remarks.push_back(fmt::format("Ignored as noise in the baseline: {}. In the candidate: {}.",
                                           before.empty() ? "nothing" : before,
                                           after.empty() ? "nothing" : after));
}

void note_what_is_not_hardware(const Launch& launch, std::vector<std::string>& notes) {
  for (const HostInfo& host : launch.result.hosts) {
    for (const DeviceInfo& device : host.devices) {
      if (device.kind == "simulated" || device.kind == "software")
        add_once(notes, fmt::format("Figures from a {} device say nothing about a real NIC.", device.kind));
    }
  }
  if (std::ranges::any_of(launch.result.points,
                          [](const PointResult& point) { return point.path == "loopback"; }))
    add_once(notes, "Loopback figures say nothing about a wire.");
}

void note_shared_launches(const Side& baseline, const Side& candidate, std::vector<std::string>& notes) {
  std::map<std::string, std::vector<std::string>> files;
  for (const Side* side : {&baseline, &candidate}) {
    for (const Launch& launch : side->launches()) files[launch.result.launch_id].push_back(launch.file);
  }
  for (const auto& [id, sharing] : files) {
    if (id.empty() || sharing.size() < 2) continue;
    notes.push_back(
        fmt::format("Warning: {} share the launch_id {}. They are copies of one run, so they are not "
                    "independent evidence.",
                    some_of(sharing), id));
  }
}

// A filter says which points are wanted, and any of those that a side lacks is a problem of its own.
void note_early_ends(const Side& side, bool is_filtered, Comparison& comparison) {
  const auto is_whole = [](const Launch& launch) { return launch.result.complete || launch.is_imported(); };
  const bool stands = is_filtered || std::ranges::any_of(side.launches(), is_whole);
  for (const Launch& launch : side.launches()) {
    if (launch.result.complete) continue;
    const std::string text =
        fmt::format("{} is incomplete ({})", launch.file,
                    launch.result.stopped.value_or("its run is going on, or was killed"));
    if (stands) {
      comparison.notes.push_back(fmt::format("Warning: {}; the points that it has are compared.", text));
    } else {
      comparison.problems.push_back(text +
                                    "; finish it with 'run --resume', or choose points with --filter.");
    }
  }
}

std::set<std::string> warnings_of(const Side& side) {
  std::set<std::string> warnings;
  for (const Launch& launch : side.launches()) {
    warnings.insert(launch.result.warnings.begin(), launch.result.warnings.end());
    for (const PointResult& point : launch.result.points)
      warnings.insert(point.warnings.begin(), point.warnings.end());
  }
  return warnings;
}

void note_own_warnings(const Side& side, const Side& other, std::string_view name,
                       std::vector<std::string>& notes) {
  const std::set<std::string> shared = warnings_of(other);
  std::vector<std::string> own;
  for (const std::string& warning : warnings_of(side)) {
    if (!shared.contains(warning)) own.push_back("\"" + warning + "\"");
  }
  if (!own.empty()) notes.push_back(fmt::format("The {} warns: {}.", name, some_of(own)));
}

void note_order(const Side& baseline, const Side& candidate, std::vector<std::string>& notes) {
  const auto is_older_than_all = [&](const Launch& after) {
    return std::ranges::all_of(baseline.launches(), [&](const Launch& before) {
      return !before.is_imported() && !after.is_imported() && !after.result.started_at.empty() &&
             after.result.started_at < before.result.started_at;
    });
  };
  if (!baseline.launches().empty() && std::ranges::all_of(candidate.launches(), is_older_than_all))
    notes.emplace_back("The candidate was measured before the baseline; check the order of the two.");
}

void note_worse_nodes(Comparison& comparison) {
  std::set<std::string> nodes;
  std::vector<std::string> hosts;
  for (const Row& row : comparison.rows) {
    const std::string node = fleet::node_of_point(row.point);
    if (node.empty() || (row.verdict != Verdict::regressed && row.verdict != Verdict::failed)) continue;
    nodes.insert(node);
    hosts.push_back(node.substr(0, node.find('/')));
  }
  if (nodes.empty()) return;
  comparison.remarks.push_back(fmt::format("Nodes that got worse: {}. Their hosts: {}",
                                           some_of({nodes.begin(), nodes.end()}, 40),
                                           compress_host_list(hosts)));
}

void require_every_point(Comparison& comparison) {
  std::vector<std::string> names;
  for (const Row& row : comparison.rows) {
    if (row.verdict == Verdict::missing && (names.empty() || names.back() != row.point))
      names.push_back(row.point);
  }
  if (!names.empty()) {
    comparison.problems.push_back(fmt::format(
        "Data is missing for {}: {}. Measure the same points on both sides, or select points with --filter.",
        count_of(names.size(), "point"), some_of(names)));
  }
  if (comparison.rows.empty() && comparison.problems.empty())
    comparison.problems.emplace_back("There is no figure to judge; check that the runs measured something.");
}

}  // namespace

void Caveats::add(const std::string& remark, const std::string& point) {
  auto& points = points_[remark];
  if (points.empty() || points.back() != point) points.push_back(point);
}

void Caveats::write_to(std::vector<std::string>& notes) const {
  for (const auto& [remark, points] : points_)
    notes.push_back(fmt::format("{}: {}.", remark, some_of(points, 2)));
}

SideSummary summarize(const Side& side) {
  SideSummary summary;
  std::vector<std::string> labels;
  for (const Launch& launch : side.launches()) {
    summary.files.push_back(launch.file);
    if (launch.result.label) add_once(labels, *launch.result.label);
    for (const HostInfo& host : launch.result.hosts) {
      for (const DeviceInfo& device : host.devices) {
        const std::string name = device.name.empty() ? "unknown device" : device.name;
        const std::string kind = launch.is_imported() && !is_known(device.kind) ? "imported" : device.kind;
        add_once(summary.devices, kind == "hardware" ? name : fmt::format("{} ({})", name, kind));
        if (device.firmware) add_once(summary.firmware, *device.firmware);
      }
    }
  }
  summary.label = some_of(labels);
  return summary;
}

void add_caveats(const Side& baseline, const Side& candidate, bool is_filtered, Comparison& comparison) {
  note_worse_nodes(comparison);
  note_replication(baseline, candidate, comparison);
  remark_on_noise(baseline, candidate, comparison);
  note_shared_launches(baseline, candidate, comparison.notes);
  note_order(baseline, candidate, comparison.remarks);
  for (const Side* side : {&baseline, &candidate}) {
    note_early_ends(*side, is_filtered, comparison);
    for (const Launch& launch : side->launches()) {
      note_what_is_not_hardware(launch, comparison.notes);
      if (!launch.result.sections.contains("redacted")) continue;
      add_once(comparison.notes,
               "A result is redacted, so a change of host shows only if all were redacted in one command.");
    }
  }
  note_own_warnings(baseline, candidate, "baseline", comparison.notes);
  note_own_warnings(candidate, baseline, "candidate", comparison.notes);
  require_every_point(comparison);
}

}  // namespace rdmabench::gate
