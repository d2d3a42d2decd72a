#pragma once

#include <cstdint>

namespace rdmabench {

// From here on SIGINT, SIGTERM and SIGHUP only set a flag, so that a run can end in order. A signal that
// comes over a second after the first ends the process.
void catch_interrupts();

bool interrupted();

// How often the process was continued after a stop, as by Ctrl-Z or a batch system, since catch_interrupts().
uint64_t times_continued();

constexpr const char* cause_of_interrupt = "interrupted by a signal";

// Throws RunEnded once interrupted.
void check_interrupt();

// While one exists check_interrupt() does not throw, so that work which watches interrupted() can end by
// itself.
class InterruptHold {
 public:
  // A signal that is the work's expected end is forgotten afterwards.
  explicit InterruptHold(bool is_expected);
  InterruptHold(const InterruptHold&) = delete;
  InterruptHold& operator=(const InterruptHold&) = delete;
  ~InterruptHold();

 private:
  bool is_expected_;
};

}  // namespace rdmabench
