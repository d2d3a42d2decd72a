#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/files.hpp"
#include "common/journal.hpp"
#include "common/result.hpp"
#include "common/units.hpp"

namespace rdmabench {

// Keeps a run's result on disk. Each repetition goes to PATH.journal as it ends, and PATH is rebuilt at
// intervals and by finish(), which removes the journal. Any number of points may be under way at once.
class ResultFile {
 public:
  // Called now and then during a long write, so that the other ranks know that this one has not hung.
  using Pulse = std::function<void()>;

  // Throws UsageError while another run writes to the path.
  ResultFile(const std::string& path, Result header, Pulse pulse = [] {});

  // Goes on with the run that read_interrupted() found at the path, whose files it replaces.
  ResultFile(const std::string& path, Result header, BegunPoints earlier, Pulse pulse = [] {});

  // The names that files already at these paths were moved to.
  const std::vector<std::string>& backups() const { return backups_; }
  const BegunPoints& points() const { return points_; }

  void begin_point(size_t position, PointResult point);
  void add(size_t position, const Measurement& measurement);
  // The series of a stream's repetition that broke off.
  void add_intervals(size_t position, const std::vector<Interval>& series);
  const PointResult& end_point(size_t position, Status status,
                               std::optional<std::string> reason = std::nullopt);

  // They reach the result when it is next rebuilt, as save() does at once, but not the journal.
  void set_sections(const std::map<std::string, std::string>& sections);
  void save() {
    if (journal_) rebuild();
  }

  // With a cause, the result is marked incomplete. Call nothing afterwards.
  Result finish(std::optional<std::string> stopped_by);

 private:
  void start_afresh();
  void open_journal();
  void append(const char* kind, size_t position, const Json& record);
  void rebuild();

  std::string path_;
  Result header_;
  BegunPoints points_;
  Pulse pulse_;
  std::vector<std::string> backups_;
  std::optional<OutputFile> journal_;
  Descriptor lock_;
  Deadline next_rebuild_ = Deadline::max();
};

// The section that only an incomplete result keeps.
constexpr const char* plan_section = "plan";

// With a `notice`, a file that was there is kept as a backup.
void write_result(const std::string& path, const Result& result, const BackupNotice& notice = {});

}  // namespace rdmabench
