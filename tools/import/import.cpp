#include "tools/import/import.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/json.hpp"
#include "common/text.hpp"
#include "tools/import/naming.hpp"
#include "tools/import/settings.hpp"

namespace rdmabench::perftest {
namespace {

std::string why_not_a_log(std::string_view text) {
  if (trim(text).empty()) return "it is empty";
  if (text.find("\"rdmabench-result\"") != std::string_view::npos)
    return "it is an rdmabench result already; use it as it is";
  return "it has no perftest banner, table or JSON; give the output of a perftest program such as "
         "ib_write_bw";
}

void read_file(LogFile& file, Log& log) {
  const size_t runs = log.runs.size();
  const size_t problems = log.problems.size();
  take_json_runs(file.text, file.name, log);
  const size_t json_runs = log.runs.size();
  read_text_runs(file.text, file.name, log);
  blur_overlapping_runs(std::span(log.runs).subspan(json_runs));
  std::stable_sort(log.runs.begin() + runs, log.runs.end(),
                   [](const Run& one, const Run& other) { return one.line < other.line; });
  if (log.runs.size() == runs && log.problems.size() == problems)
    log.problems.push_back(file.name + ": " + why_not_a_log(file.text));
}

// A server's banner has no TX depth, but its rows are of its client's traffic.
void share_depths(std::vector<Run>& runs) {
  std::map<std::string, std::string> depths;
  for (const Run& run : runs) {
    if (!run.fields.contains("txdepth")) continue;
    for (const std::string& psn : run.psns) depths[psn] = run.field("txdepth");
  }
  for (Run& run : runs) {
    if (is_server(run) && !run.psns.empty() && depths.contains(*run.psns.begin()))
      run.fields["clienttxdepth"] = depths[*run.psns.begin()];
  }
}

std::string errors_of(const Run& run) {
  return fmt::format("{}", fmt::join(run.errors, "; "));
}

// Nothing for a run that went as it should.
std::optional<std::string> trouble_with(const Run& run) {
  if (run.rows.empty() && !run.errors.empty())
    return "this run failed before its first row: " + errors_of(run);
  if (run.rows.empty() && run.overlaps) return std::nullopt;
  if (run.rows.empty() && is_server(run))
    return "this is a server's output, without rows; the client has them";
  if (run.rows.empty()) return "this run ends before its first row";
  if (run.died) return fmt::format("this run failed after line {}: {}", run.rows.back().line, errors_of(run));
  if (!run.errors.empty()) return "this run also printed: " + errors_of(run);
  return std::nullopt;
}

// A cause that many rows of a run share is given once.
void read_run(const Run& run, const Hints& hints, std::vector<Reading>& readings, Result& result) {
  std::set<std::string> said;
  const auto warn = [&](size_t line, const std::string& text) {
    if (said.insert(text).second) result.warnings.push_back(place_of(run.file, line) + ": " + text);
  };
  for (size_t index = 0; index < run.rows.size(); ++index) {
    const Row& row = run.rows[index];
    try {
      const RowValues row_values = values_of_row(run, index, hints);
      const PointResult& point =
          readings.emplace_back(Reading{point_of(run, row, row_values, hints), &run, &row}).point;
      for (const std::string& warning : point.warnings) warn(row.line, warning);
      if (!row_values.size || run.overlaps) continue;
      if (point.params.find("op") == nullptr) {
        warn(row.line,
             "no banner says which test this is; if all such rows come from the same test, name it with --op "
             "and --transport");
      } else if (point.params.find("transport") == nullptr) {
        warn(row.line, "no banner says which QP type this is; give --transport to compare it with others");
      }
    } catch (const UsageError& error) {
      warn(row.line, error.what());
    }
  }
  if (const auto trouble = trouble_with(run)) warn(run.line, *trouble);
  if (run.died && !run.rows.empty() && !result.stopped) result.stopped = result.warnings.back();
}

// A log describes one end, and does not name its host.
std::vector<HostInfo> hosts_of(const std::vector<Reading>& readings) {
  HostInfo host;
  for (const Reading& reading : readings) {
    const auto device = device_of(*reading.run);
    if (device && std::ranges::count(host.devices, device->name, &DeviceInfo::name) == 0)
      host.devices.push_back(*device);
  }
  if (host.devices.empty()) return {};
  return {host};
}

std::string imported_section(const std::vector<LogFile>& files, const std::vector<Reading>& readings) {
  Json section = {{"tool", "perftest"}, {"files", Json::array()}, {"rows", Json::array()}};
  for (const LogFile& file : files) section["files"].push_back(file.name);
  for (const auto& [point, run, row] : readings) {
    Json source = {{"point", point.name}, {"file", run->file}, {"line", row->line}};
    if (!run->field("device").empty()) source["device"] = run->field("device");
    section["rows"].push_back(std::move(source));
  }
  return dump(section);
}

// The same logs give the same id, so a comparison can tell that it has one launch twice.
std::string launch_id_of(const std::vector<LogFile>& files) {
  size_t hash = 0;
  for (const LogFile& file : files) hash = (31 * hash) + std::hash<std::string>{}(file.text);
  return fmt::format("{:016x}", hash).substr(4);
}

}  // namespace

Result import_logs(std::vector<LogFile> files, const Hints& hints) {
  Result result{.launch_id = launch_id_of(files)};
  Log log;
  for (LogFile& file : files) read_file(file, log);
  share_depths(log.runs);
  result.warnings = log.problems;
  std::vector<Reading> readings;
  for (const Run& run : log.runs) read_run(run, hints, readings, result);
  join_intervals(readings);
  if (const size_t copies = drop_copies(readings))
    result.warnings.push_back(fmt::format("rows that repeat another exactly are left out: {}", copies));
  name_points(readings);

  result.complete = !result.stopped;
  result.hosts = hosts_of(readings);
  result.sections["imported"] = imported_section(files, readings);
  for (Reading& reading : readings) result.points.push_back(std::move(reading.point));
  return result;
}

}  // namespace rdmabench::perftest
