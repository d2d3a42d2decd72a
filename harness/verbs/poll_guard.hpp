#pragma once

#include <cstdint>

#include "common/clock.hpp"
#include "common/step_flags.hpp"
#include "harness/verbs/completion_channel.hpp"

namespace rdmabench {

// Gives a polling loop its deadline for the price of a decrement per poll. Now and then it reads the clock,
// looks for an abort, and yields or sleeps. busy() and idle() then return true, so that the loop can do its
// own rare checks. They throw StepAborted, or Failure after a timeout without progress.
class PollGuard {
 public:
  struct Options {
    StepFlags* step_flags = nullptr;
    Duration timeout{};
    bool crowded = false;                  // threads outnumber CPUs
    CompletionChannel* channel = nullptr;  // to sleep on in place of spinning
    // If not 0, waits are timed, for the price of a clock reading after each empty poll. A poll that takes at
    // least this many completions has found a backlog.
    uint32_t least_backlog = 0;
  };

  explicit PollGuard(const Options& options);

  // Call busy() after a poll that made progress, and idle() after one that did not. A driven clock does not
  // pass the alarm.
  bool busy() { return --busy_left_ == 0 && check_busy(); }
  bool idle(Ticks alarm = UINT64_MAX) { return --idle_left_ == 0 && check_idle(alarm); }

  // Keeps the checks out of a short wait that is about to be timed.
  void postpone() { idle_left_ = idle_interval_; }

  // A loop that is never idle calls this, so that the threads that share its CPU get a turn.
  void give_way() const;
  // The same, for a loop that has nothing to do before the alarm.
  void rest(Ticks alarm) const;

  // A patient wait has no timeout, because another rank holds its deadline.
  void set_patient(bool patient);
  // No event announces a credit, so a sender that lacks credits must not sleep.
  void set_sleepless(bool sleepless) { sleepless_ = sleepless; }

  // The time of the last check, and how long nothing had happened by then.
  Ticks now() const { return now_; }
  Ticks quiet() const { return now_ - last_progress_; }

  // A loop whose waits are timed calls this before busy(). With time to spare, a loop may only poll more
  // often and never find nothing, so waiting alone does not show whether it keeps up.
  void note_completions(uint64_t count) {
    completions_ += count;
    if (count < options_.least_backlog || busy_left_ == busy_left_in_wait_) kept_up_with_ += count;
  }
  // The part of so long a run in which the loop was behind the device: the time not spent waiting, by the
  // share of the completions that it found as a backlog.
  Ticks time_behind(Ticks run) const;

  Duration timeout() const { return options_.timeout; }

 private:
  bool check_busy();
  bool check_idle(Ticks alarm);
  bool time_wait(Ticks alarm);
  void look_while_idle(Ticks alarm);
  void look_around();

  uint32_t busy_left_ = 1;
  uint32_t idle_left_;
  uint32_t busy_interval_ = 1;
  uint32_t idle_interval_;
  uint32_t busy_left_seen_ = 1;
  uint32_t timed_polls_left_ = 1;   // until the next look
  uint32_t busy_left_in_wait_ = 0;  // 0 once a wait is known to be over
  Ticks last_timed_poll_ = 0;
  Ticks waited_ = 0;
  uint64_t completions_ = 0;
  uint64_t kept_up_with_ = 0;
  bool patient_ = false;
  bool sleepless_ = false;
  Options options_;
  const Clock& clock_;
  Ticks check_ticks_;
  Ticks now_;
  Ticks last_progress_;
  Ticks last_busy_check_;
};

}  // namespace rdmabench
