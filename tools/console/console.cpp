#include "tools/console/console.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "common/error.hpp"
#include "common/result_file.hpp"
#include "common/text.hpp"
#include "tools/console/heading.hpp"
#include "tools/console/progress_bar.hpp"
#include "tools/console/share_matrix.hpp"
#include "tools/console/skipped.hpp"
#include "tools/console/table.hpp"

namespace rdmabench {
namespace {

uint64_t repetitions_lacking(const PointResult& point) {
  const auto* count = std::get_if<int64_t>(point.params.find("repetitions"));
  return std::max<int64_t>((count != nullptr ? *count : 1) - std::ssize(point.repetitions), 0);
}

std::string closing_line(const Result& result, size_t planned) {
  const auto count = [&](Status status) {
    return std::ranges::count(result.points, status, &PointResult::status);
  };
  const auto unfinished = std::ranges::count_if(result.points, is_unfinished);
  std::string text = fmt::format("{} ok, {} skipped, {} failed", count(Status::ok) - unfinished,
                                 count(Status::skipped), count(Status::failed));
  if (unfinished > 0) text += fmt::format(", {} unfinished", unfinished);
  size_t set_aside = 0;
  for (const PointResult& point : result.points) set_aside += point.set_aside.size();
  if (planned > result.points.size()) text += fmt::format(", {} not run", planned - result.points.size());
  if (set_aside > 0)
    text += fmt::format("; the host disturbed {}, set aside and measured again",
                        counted(set_aside, "repetition"));
  if (result.stopped) text += "; the run stopped: " + printable(*result.stopped);
  return text + '\n';
}

std::string describe_unfinished(Points points, bool is_last_row) {
  std::vector<size_t> counts;
  for (const PointResult* point : points) {
    if (is_unfinished(*point)) counts.push_back(point->repetitions.size());
  }
  if (counts.empty()) return "";
  const auto [fewest, most] = std::ranges::minmax(counts);
  return fmt::format("The run ended early: {} only {}{}.\n",
                     is_last_row ? "the last point has"
                                 : counted(counts.size(), "point") + (counts.size() == 1 ? " has" : " have"),
                     fewest == most ? "" : fmt::format("{} to ", fewest), counted(most, "repetition"));
}

class ConsoleReporter final : public Reporter {
 public:
  ConsoleReporter(std::FILE* table, std::FILE* messages, Rows rows)
      : table_(table),
        messages_(messages),
        streams_(rows == Rows::as_points_end),
        redraws_(can_redraw(messages)) {}

  void begin_run(const Result& header, const std::vector<PointResult>& planned) override {
    write(messages_, describe_ranks(header.hosts));
    warn(header.warnings);
    uint64_t repetitions = 0;
    for (const PointResult& point : planned) {
      positions_.emplace(point.name, repetitions_.size());
      repetitions += repetitions_.emplace_back(repetitions_to_come(point));
    }
    const auto first = std::ranges::find_if(planned, repetitions_to_come);
    if (first == planned.end()) return;
    if (streams_) {
      lay_out_tables(header.hosts, planned);
      current_ = first - planned.begin();
      enter_section(first->benchmark);
    }
    bar_.emplace(messages_, repetitions);
    show_progress();
  }

  void show_interval(const std::string& line) override {
    write(table_ != nullptr ? table_ : messages_, line + '\n');
    if (shown_) sections_.at(*shown_).table.forget_header();
  }

  void end_repetition() override {
    ++repetitions_seen_;
    if (bar_) bar_->count_repetition();
    // A row follows the last one: a bar drawn now would be erased at once, and too recent to draw again.
    if (!streams_ || current_ >= repetitions_.size() || repetitions_seen_ != repetitions_[current_])
      show_progress();
  }

  void end_point(const PointResult& point) override {
    const bool gets_row = streams_ && table_ != nullptr && point.status != Status::skipped;
    if (gets_row) {
      write(table_, enter_section(point.benchmark).table.rows(point));
    } else if (point.status == Status::failed) {
      write(messages_, printable(fmt::format("{} FAILED: {}", point.name, point.reason.value_or(""))) + '\n');
    }
    if (streams_) warn(point.warnings);
    move_past(point);
    show_progress();
  }

  void end_run(const Result& result) override {
    bar_.reset();
    if (!streams_) lay_out_tables(result.hosts, result.points);
    const auto groups = by_benchmark(result.points);
    for (const BenchmarkPoints& group : groups) {
      show_remaining_rows(group);
      if (!streams_) show_skipped(group);
    }
    if (streams_) std::ranges::for_each(groups, [&](const BenchmarkPoints& group) { show_skipped(group); });
    write(table_, share_matrix(result));
    for (const PointResult& point : result.points) warn(point.warnings);
    warn(result.warnings);
    // A lone row needs nothing to set it apart.
    write(messages_, (result.points.size() > 1 ? "\n" : "") + closing_line(result, repetitions_.size()));
  }

 private:
  struct Section {
    std::string heading;
    Table table;
  };

  void lay_out_tables(const std::vector<HostInfo>& hosts, const std::vector<PointResult>& points) {
    for (const auto& [benchmark, runnable, skipped] : by_benchmark(points)) {
      if (runnable.empty()) continue;
      sections_.emplace(benchmark, Section{table_heading(benchmark, hosts, runnable), Table(runnable)});
    }
  }

  void show_progress() {
    if (bar_ && redraws_) bar_->draw();
    if (bar_ && !redraws_ && !streams_) bar_->log();
  }

  void show_remaining_rows(const BenchmarkPoints& group) {
    for (const PointResult* point : group.runnable) {
      if (!streams_ || is_unfinished(*point))
        write(table_, enter_section(group.benchmark).table.rows(*point));
    }
    write(table_, describe_unfinished(group.runnable, streams_));
  }

  void show_skipped(const BenchmarkPoints& group) {
    if (group.skipped.empty()) return;
    const bool follows_its_table = table_ != nullptr && shown_ == group.benchmark;
    const std::string title = follows_its_table ? "" : printable(group.benchmark) + ":\n";
    write(table_ != nullptr ? table_ : messages_, '\n' + title + describe_skipped(group.skipped));
    shown_ = group.benchmark;
  }

  void write(std::FILE* stream, const std::string& text) {
    if (stream == nullptr) return;
    if (bar_) bar_->erase();
    // Errors are ignored: a closed pipe must not cost the result file.
    std::fputs(text.c_str(), stream);
    std::fflush(stream);
  }

  void warn(const std::vector<std::string>& warnings) {
    for (const std::string& warning : warnings) {
      // The table says which points are unfinished.
      if (warning == unfinished_warning) continue;
      if (warned_.insert(warning).second) write(messages_, "warning: " + printable(warning) + '\n');
    }
  }

  Section& enter_section(const std::string& benchmark) {
    auto section = sections_.find(benchmark);
    if (section == sections_.end()) {
      section = sections_.emplace(benchmark, Section{table_heading(benchmark, {}, {}), Table({})}).first;
    }
    if (shown_ != benchmark) {
      write(table_, (shown_ ? "\n" : "") + section->second.heading + section->second.table.preamble());
      section->second.table.forget_header();
      shown_ = benchmark;
    }
    return section->second;
  }

  void move_past(const PointResult& point) {
    repetitions_seen_ = 0;
    const auto position = positions_.find(point.name);
    if (position == positions_.end()) return;
    if (bar_ && repetitions_[position->second] > 0) bar_->drop_repetitions(repetitions_lacking(point));
    current_ = std::max(current_, position->second + 1);
    while (current_ < repetitions_.size() && repetitions_[current_] == 0) ++current_;
  }

  std::FILE* table_;
  std::FILE* messages_;
  bool streams_;
  bool redraws_;
  std::map<std::string, Section> sections_;
  std::optional<std::string> shown_;  // the benchmark whose heading came last
  std::unordered_set<std::string> warned_;

  std::vector<uint64_t> repetitions_;  // to come, of each planned point
  std::unordered_map<std::string, size_t> positions_;
  size_t current_ = 0;
  uint64_t repetitions_seen_ = 0;  // of the current point
  std::optional<ProgressBar> bar_;
};

}  // namespace

uint64_t repetitions_to_come(const PointResult& point) {
  return point.status == Status::ok ? repetitions_lacking(point) : 0;
}

std::unique_ptr<Reporter> make_console_reporter(std::FILE* table, std::FILE* messages, Rows rows) {
  return std::make_unique<ConsoleReporter>(table, messages, rows);
}

}  // namespace rdmabench
