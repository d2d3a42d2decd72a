#include "tools/compare/side.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "common/error.hpp"
#include "common/json.hpp"
#include "common/result_reader.hpp"
#include "common/user_file.hpp"
#include "tools/suspects/by_node.hpp"

namespace rdmabench::gate {
namespace {

namespace fs = std::filesystem;

void refuse_negative_values(const Launch& launch, const PointResult& point) {
  for (const Repetition& repetition : point.repetitions) {
    for (const auto& [metric, value] : repetition.total.metrics) {
      if (value.value_or(0) >= 0) continue;
      throw UsageError(fmt::format("'{}' is damaged: {} of {} is {}; use an unchanged copy", launch.file,
                                   metric, point.name, *value));
    }
  }
}

// A file that does not parse may be a truncated result, which the reader must get to refuse.
bool is_other_json(const std::string& path) {
  const std::string text = read_user_text(path);
  if (text.find("\"rdmabench-result\"") != std::string::npos) return false;
  return !try_parse_json(text, true).is_discarded();
}

// Numbered backups and journals do not end in .json.
std::vector<std::string> results_in(const std::string& folder, std::vector<std::string>& notes) {
  std::error_code error;
  const std::set<fs::path> entries{fs::directory_iterator(folder, error), fs::directory_iterator()};
  if (error)
    throw UsageError(fmt::format("cannot list '{}': {}; check its permissions", folder, error.message()));
  std::vector<std::string> results;
  std::vector<std::string> others;
  for (const fs::path& entry : entries) {
    const std::string name = entry.filename();
    if (name.starts_with('.') || fs::is_directory(entry, error) || fs::is_other(entry, error)) continue;
    if (name.ends_with(".json") && !is_other_json(entry)) {
      results.push_back(entry);
    } else if (name.find(".json") != std::string::npos) {
      others.push_back(name);
    }
  }
  if (results.empty())
    throw UsageError(
        fmt::format("'{}' holds no result; give a folder with .json files from 'run -o'", folder));
  if (!others.empty()) {
    notes.push_back(fmt::format("Left out of {}, because they are backups, journals or other files: {}.",
                                folder, fmt::join(others, ", ")));
  }
  return results;
}

std::vector<Launch> read_launches(const std::vector<std::string>& paths, std::vector<std::string>& notes) {
  std::vector<Launch> launches;
  for (const std::string& path : paths) {
    std::error_code ignored;
    for (const std::string& file :
         fs::is_directory(path, ignored) ? results_in(path, notes) : std::vector{path}) {
      const auto is_this = [&](const Launch& launch) { return fs::equivalent(launch.file, file, ignored); };
      if (std::ranges::any_of(launches, is_this)) {
        notes.push_back(fmt::format("{} is given twice on one side, and counts once.", file));
      } else {
        launches.push_back({file, read_result(file)});
      }
    }
  }
  return launches;
}

}  // namespace

bool Launch::has_software_device() const {
  return std::ranges::any_of(result.hosts, [](const HostInfo& host) {
    return std::ranges::count(host.devices, "software", &DeviceInfo::kind) > 0;
  });
}

Side::Side(std::vector<Launch> launches) : launches_(std::move(launches)) {
  for (const Launch& launch : launches_) {
    for (const PointResult& point : launch.result.points) {
      Occurrences& known = points_[point.name];
      if (known.empty()) names_.push_back(point.name);
      if (!known.empty() && known.back().launch == &launch) {
        throw UsageError(fmt::format("'{}' is damaged: it has the point {} twice; use an unchanged copy",
                                     launch.file, point.name));
      }
      refuse_negative_values(launch, point);
      known.push_back({&launch, &point});
    }
  }
}

const Occurrences& Side::find(const std::string& name) const {
  static const Occurrences none;
  const auto found = points_.find(name);
  return found == points_.end() ? none : found->second;
}

bool Side::is_of_scans() const {
  return !launches_.empty() && fleet::is_scan(launches_.front().result);
}

std::array<std::vector<Launch>, 2> read_sides(const std::vector<std::string>& baseline,
                                              const std::vector<std::string>& candidate,
                                              std::vector<std::string>& notes) {
  std::array sides = {read_launches(baseline, notes), read_launches(candidate, notes)};
  std::vector<Result*> scans;
  const Launch* other = nullptr;
  for (std::vector<Launch>& launches : sides) {
    for (Launch& launch : launches) {
      // What a check measures again depends on what it found, so another has other such points.
      if (fleet::is_node_check(launch.result)) {
        std::erase_if(launch.result.points, [](const PointResult& point) {
          const Value* phase = point.params.find("phase");
          return phase != nullptr && *phase == Value("follow-up");
        });
      }
      if (fleet::is_scan(launch.result)) {
        scans.push_back(&launch.result);
      } else {
        other = &launch;
      }
    }
  }
  if (!scans.empty() && other != nullptr)
    throw UsageError(
        fmt::format("'{}' is not from 'run fleet', as others are; compare a scan with a scan", other->file));
  fleet::regroup_by_node(scans);
  return sides;
}

Occurrences with_status(const Occurrences& all, Status status) {
  Occurrences some = all;
  std::erase_if(some, [&](const Occurrence& occurrence) { return occurrence.point->status != status; });
  return some;
}

}  // namespace rdmabench::gate
