#include "common/result_file.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "common/error.hpp"
#include "common/json.hpp"

namespace rdmabench {
namespace {

// A point to a line: the file can be searched with grep, and no more than a point is held as JSON at once.
class ResultLines {
 public:
  ResultLines(OutputFile& file, const Result& header) : file_(file), complete_(header.complete) {
    std::string text = dump(header, 2);
    text.resize(text.rfind('\n'));
    file_.write(text + ",\n  \"points\": [");
  }

  void add(const PointResult& point) {
    Json json = point;
    // A run that is resumed adds to each flow's samples.
    if (!complete_ && point.latencies.size() > 1) {
      for (size_t flow = 0; flow < point.latencies.size(); ++flow)
        json["flows"][flow]["histogram"] = point.latencies[flow];
    }
    file_.write(std::exchange(separator_, ",\n    ") + dump(json));
  }

  void end() { file_.write("\n  ]\n}\n"); }

 private:
  OutputFile& file_;
  bool complete_;
  const char* separator_ = "\n    ";
};

// One repetition's part of the point's series, on its own clock.
Measurement series_of(const PointResult& point, size_t repetition) {
  const auto own = std::ranges::equal_range(point.intervals, repetition, {}, &Interval::repetition);
  if (own.empty()) return {};
  Measurement series{.intervals = {own.begin(), own.end()}};
  for (Interval& interval : series.intervals) interval.start_seconds -= own.front().start_seconds;
  if (point.worst_interval && point.worst_interval->repetition == repetition)
    series.worst_interval.emplace(*point.worst_interval).start_seconds -= own.front().start_seconds;
  return series;
}

// What gives the point again when added to its description. The last carries what the repetitions sum to.
std::vector<Measurement> as_measurements(const PointResult& point) {
  std::vector<Measurement> measurements;
  measurements.reserve(point.repetitions.size());
  for (const Repetition& repetition : point.repetitions)
    measurements.emplace_back(series_of(point, measurements.size())).repetition = repetition;
  if (measurements.empty()) return measurements;
  Measurement& last = measurements.back();
  last.latencies = point.latencies;
  last.placement = point.placement;
  last.counters = point.counters;
  last.overhead = point.overhead;
  last.warnings = point.warnings;
  last.set_aside = point.set_aside;
  return measurements;
}

Json outcome_of(const PointResult& point) {
  return {{"status", point.status}, {"reason", point.reason}};
}

}  // namespace

ResultFile::ResultFile(const std::string& path, Result header, Pulse pulse)
    : path_(resolve_links(path)), header_(std::move(header)), pulse_(std::move(pulse)) {
  if (is_stream(path_)) return;
  lock_journal_of(path_);
  start_afresh();
}

// A run that cannot begin, as on a full disk, leaves the earlier files where they were.
void ResultFile::start_afresh() {
  std::map<std::string, std::optional<std::string>> cleared;
  try {
    for (const std::string& name : {path_, journal_path(path_)}) {
      const auto backup = keep_backup(name);
      cleared[name] = backup;
      if (backup) backups_.push_back(*backup);
    }
    open_journal();
    rebuild();
  } catch (...) {
    for (const auto& [name, backup] : cleared) {
      unlink(name.c_str());
      if (backup) std::rename(backup->c_str(), name.c_str());
    }
    throw;
  }
}

ResultFile::ResultFile(const std::string& path, Result header, BegunPoints earlier, Pulse pulse)
    : path_(resolve_links(path)),
      header_(std::move(header)),
      points_(std::move(earlier)),
      pulse_(std::move(pulse)) {
  lock_journal_of(path_);
  // The result takes everything first, so nothing is lost while the journal is written afresh.
  rebuild();
  open_journal();
  for (const auto& [position, begun] : points_) {
    const PointResult& point = begun.point;
    PointResult description = point;
    description.repetitions.clear();
    description.set_aside.clear();
    append("begin", position, description);
    for (const Measurement& measurement : as_measurements(point)) append("repetition", position, measurement);
    if (const auto rest = series_of(point, point.repetitions.size()).intervals; !rest.empty())
      append("broken_off", position, rest);
    if (begun.has_ended) append("outcome", position, outcome_of(point));
  }
}

void ResultFile::open_journal() {
  journal_.emplace(journal_path(path_));
  lock_ = lock_journal_of(path_);
  journal_->write(dump({{"run", header_}, {"journal_version", journal_version}}) + '\n');
}

void ResultFile::append(const char* kind, size_t position, const Json& record) {
  pulse_();
  if (journal_) journal_->write(dump({{kind, record}, {"position", position}}) + '\n');
}

void ResultFile::begin_point(size_t position, PointResult point) {
  append("begin", position, point);
  points_[position] = {std::move(point)};
}

void ResultFile::add(size_t position, const Measurement& measurement) {
  points_.at(position).point.add(measurement);
  append("repetition", position, measurement);
  if (has_passed(next_rebuild_)) rebuild();
}

void ResultFile::add_intervals(size_t position, const std::vector<Interval>& series) {
  if (series.empty()) return;
  points_.at(position).point.add_intervals(series);
  append("broken_off", position, series);
}

const PointResult& ResultFile::end_point(size_t position, Status status, std::optional<std::string> reason) {
  BegunPoint& begun = points_.at(position);
  begun.has_ended = true;
  begun.point.status = status;
  begun.point.reason = std::move(reason);
  append("outcome", position, outcome_of(begun.point));
  if (has_passed(next_rebuild_)) rebuild();
  return begun.point;
}

void ResultFile::set_sections(const std::map<std::string, std::string>& sections) {
  for (const auto& [name, text] : sections) header_.sections[name] = text;
}

void ResultFile::rebuild() {
  const auto start = std::chrono::steady_clock::now();
  replace_file(path_, [&](OutputFile& file) {
    ResultLines lines(file, header_);
    for (const auto& [position, begun] : points_) {
      pulse_();
      if (begun.has_ended) {
        lines.add(begun.point);
      } else if (!begun.point.repetitions.empty()) {
        lines.add(cut_short(begun.point));
      }
    }
    lines.end();
  });
  // Waiting in proportion to the cost keeps a run's time linear in its points.
  const Duration cost = std::chrono::steady_clock::now() - start;
  next_rebuild_ = deadline_in(std::max<Duration>(std::chrono::seconds(2), 50 * cost));
}

Result ResultFile::finish(std::optional<std::string> stopped_by) {
  Result result = std::move(header_);
  result.complete = !stopped_by;
  result.stopped = std::move(stopped_by);
  result.points = worth_keeping(std::move(points_));
  if (result.complete) result.sections.erase(plan_section);
  try {
    write_result(path_, result);
  } catch (const RunEnded& error) {
    if (!journal_) throw;
    throw RunEnded(
        fmt::format("{}. The finished points are in '{}', from which 'rdmabench recover' makes a result",
                    error.what(), journal_path(path_)));
  }
  if (journal_) unlink(journal_path(path_).c_str());
  return result;
}

void write_result(const std::string& path, const Result& result, const BackupNotice& notice) {
  const auto write = [&](OutputFile& file) {
    ResultLines lines(file, result);
    for (const PointResult& point : result.points) lines.add(point);
    lines.end();
  };
  replace_file(resolve_links(path), write, notice);
}

}  // namespace rdmabench
