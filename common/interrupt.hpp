#pragma once

namespace rdmabench {

// From here on SIGINT, SIGTERM and SIGHUP only set a flag, so that a run can end in order. A signal that
// comes over a second after the first ends the process.
void catch_interrupts();

bool interrupted();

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
