#pragma once

#include <array>
#include <optional>
#include <set>
#include <string>

#include "common/cpu_load.hpp"
#include "harness/run/rank_options.hpp"
#include "tools/perftest/banner.hpp"
#include "tools/perftest/row.hpp"

namespace rdmabench::stand_in {

// All that one end prints, in perftest's order. Scripts take the row for the last line but one, also where
// both streams are read as one, so the header waits for the first row and every warning comes before a row.
class Printer {
 public:
  // Says that this is rdmabench. Throws UsageError if the JSON file cannot be written.
  Printer(const CommandLine& line, const Survey& survey);

  void watch(RankOptions& options);
  void announce_waiting() const;
  void warn(const std::string& warning);
  void show(const Measurement& measurement);
  // Ends the table, if one has begun.
  void close();
  // Of a run that has ended well. Throws Failure for a limit that no row has reached.
  void conclude() const;

  bool has_rows() const { return last_.has_value(); }

 private:
  struct Shown {
    int64_t size;
    Measurement measurement;
    Row row;
  };

  void print_in_full(const std::string& text) const;
  void on_connection(const std::vector<const Worker*>& workers);
  Row row_of(const Measurement& measurement) const;
  bool takes_part() const;
  bool shows_cpu() const { return line_.has("cpu_util") && !is_counted_; }
  std::string header_of(const Row& row) const;
  std::string line_of(const Row& row) const;
  std::string counter_lines(const Measurement& measurement) const;
  void print_last();
  void write_json(const Row& row) const;

  const CommandLine& line_;
  std::optional<Banner> banner_;
  int64_t size_ = 0;
  bool is_counted_ = false;
  std::array<CpuTimes, 2> cpu_times_;  // before and after the timed phase
  std::set<std::string> warned_;
  std::optional<Shown> last_;
  bool has_header_ = false;
  bool is_closed_ = false;
  double best_average_ = 0;
  double best_message_rate_ = 0;
  uint64_t checked_messages_ = 0;
  uint64_t checked_bytes_ = 0;
};

}  // namespace rdmabench::stand_in
