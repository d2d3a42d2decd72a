#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <optional>
#include <string>

#include "common/units.hpp"

namespace rdmabench {

// Whether the stream is a terminal that can redraw a line.
bool can_redraw(std::FILE* stream);

// "45 s", "9 min 50 s", "2 h 05 min".
std::string format_wait(double seconds);

// One line of a terminal that shows how many repetitions are done and how long the rest will take.
class ProgressBar {
 public:
  using TimeSource = std::function<Deadline()>;

  ProgressBar(std::FILE* terminal, uint64_t repetitions, TimeSource now = std::chrono::steady_clock::now);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  void count_repetition() { ++done_; }

  // For a bar of bytes in place of repetitions.
  void count_bytes(uint64_t so_far) {
    done_ = so_far;
    unit_ = "bytes";
  }

  // For repetitions that will not be run. They took no time, so they must not count as done.
  void drop_repetitions(uint64_t count);

  // Nothing until a repetition has ended.
  std::optional<Duration> time_left() const;

  // At most `width` characters.
  std::string line(size_t width) const;

  // Does nothing within a tenth of a second of the last drawing.
  void draw();
  void erase();

  // For a log in place of a terminal: a plain line for each tenth of the run, and one a minute at the least.
  void log();

 private:
  std::FILE* terminal_;
  uint64_t total_;
  uint64_t done_ = 0;
  const char* unit_ = "repetitions";
  TimeSource now_;
  Deadline start_;
  Deadline next_drawing_;
  bool visible_ = false;
  Deadline logged_at_;
  uint64_t logged_tenths_ = 0;
};

}  // namespace rdmabench
