#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "common/result.hpp"

namespace rdmabench {

// Shows a run as it goes. The calls come in the order in which they are declared.
class Reporter {
 public:
  virtual ~Reporter() = default;

  // The header has the hosts and no points. Each planned point has its name, benchmark, axes, params, flows,
  // path and latency_kind, and the status `skipped`, with its reason, if that is known already. In a run that
  // is resumed, it also has the repetitions and the outcome that it got before.
  virtual void begin_run(const Result& header, const std::vector<PointResult>& planned) = 0;
  // From the threads of a stream, while the thread that makes the other calls waits for them.
  virtual void show_interval(const std::string& line) = 0;
  virtual void end_repetition() = 0;
  virtual void end_point(const PointResult& point) = 0;
  virtual void end_run(const Result& result) = 0;
};

// Of a planned point.
uint64_t repetitions_to_come(const PointResult& point);

// Rows can be shown as points end only if they end in the plan's order.
enum class Rows { as_points_end, at_the_end };

// The table on `table`, unless that is null; what was chosen and why, warnings, and on a terminal a progress
// bar, on `messages`. While there are no rows to show, a log gets lines of progress in place of the bar.
std::unique_ptr<Reporter> make_console_reporter(std::FILE* table, std::FILE* messages,
                                                Rows rows = Rows::as_points_end);

}  // namespace rdmabench
