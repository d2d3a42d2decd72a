#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

#include "common/clock.hpp"
#include "harness/control/rendezvous.hpp"

namespace rdmabench {

// Gives a polling loop its deadline for the price of a decrement per poll. Now and then it reads the clock,
// looks for an abort, and yields or sleeps; busy() and idle() then return true, and the loop does its own
// chores. They throw StepAborted, or Failure after a timeout without progress.
class PollGuard {
 public:
  struct Options {
    StepFlags* step_flags = nullptr;
    Duration timeout{};
    bool crowded = false;  // threads outnumber CPUs
    ibv_cq* cq = nullptr;
    ibv_comp_channel* channel = nullptr;  // to sleep on in place of spinning
  };

  explicit PollGuard(const Options& options);

  // After a poll that made progress, and after one that did not. A driven clock does not pass the alarm.
  bool busy() { return --busy_left_ == 0 && check_busy(); }
  bool idle(Ticks alarm = UINT64_MAX) { return --idle_left_ == 0 && check_idle(alarm); }

  // Keeps the chores out of a short wait that is about to be timed.
  void postpone() { idle_left_ = idle_interval_; }

  // For a loop that may never be idle: lets the threads that share its CPU have a turn.
  void give_way() const;
  // The same, for a loop that has nothing to do before the alarm.
  void rest(Ticks alarm) const;

  // A wait is patient while another rank holds its deadline.
  void set_patient(bool patient);
  // No event announces a credit, so a sender that lacks them must not sleep.
  void set_sleepless(bool sleepless) { sleepless_ = sleepless; }

  // As of the last chores.
  Ticks now() const { return now_; }
  Ticks quiet() const { return now_ - last_progress_; }

  Duration timeout() const { return options_.timeout; }

 private:
  bool check_busy();
  bool check_idle(Ticks alarm);
  void look_around();
  void sleep_until_event();

  uint32_t busy_left_ = 1;
  uint32_t idle_left_;
  uint32_t busy_interval_ = 1;
  uint32_t idle_interval_;
  uint32_t busy_left_seen_ = 1;
  bool patient_ = false;
  bool sleepless_ = false;
  bool armed_ = false;
  Options options_;
  const Clock& clock_;
  Ticks now_;
  Ticks last_progress_;
  Ticks last_busy_check_;
};

}  // namespace rdmabench
