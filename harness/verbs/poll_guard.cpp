#include "harness/verbs/poll_guard.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <utility>

#include "common/error.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t idle_polls_between_checks = 512;
constexpr uint32_t most_busy_polls_between_checks = 1024;
constexpr Duration check_period = 50us;
// By then a system call adds under 1% to the wait, and a thread that shares this CPU unknown to us gets a
// turn.
constexpr Duration quiet_before_yielding = 100us;
constexpr Duration longest_spare_poll = 50us;
constexpr Duration longest_sleep = 2ms;
// A driven clock does not know a loop's deadlines, so it moves in steps for the loop to check them.
constexpr Duration longest_driven_step = 1ms;

}  // namespace

PollGuard::PollGuard(const Options& options)
    : idle_left_(options.crowded || options.channel != nullptr || Clock::get().driver != nullptr
                     ? 1
                     : idle_polls_between_checks),
      idle_interval_(idle_left_),
      options_(options),
      clock_(Clock::get()),
      check_ticks_(clock_.ticks(check_period)),
      now_(clock_.now()),
      last_progress_(now_),
      last_busy_check_(now_) {
  if (options.least_backlog > 0) timed_polls_left_ = std::exchange(idle_left_, 1);
}

void PollGuard::set_patient(bool patient) {
  if (patient_ && !patient) last_progress_ = now_;
  patient_ = patient;
}

Ticks PollGuard::time_behind(Ticks run) const {
  const double kept_up =
      completions_ == 0 ? 0 : static_cast<double>(kept_up_with_) / static_cast<double>(completions_);
  const Ticks working = run - std::min(run, waited_);
  // Where long postlists give few completions, the time between them cannot be put down to spare polls.
  const Ticks in_spare_polls = std::min(working, completions_ * clock_.ticks(longest_spare_poll));
  return std::max(static_cast<Ticks>(static_cast<double>(working) * (1 - kept_up)), working - in_spare_polls);
}

void PollGuard::give_way() const {
  if (options_.crowded) sched_yield();
}

void PollGuard::rest(Ticks alarm) const {
  if (clock_.driver != nullptr) return clock_.driver->wait(alarm);
  give_way();
}

inline void PollGuard::look_around() {
  if (options_.step_flags->stop.load(std::memory_order_relaxed)) throw StepAborted();
  now_ = clock_.now();
  if (busy_left_ == busy_left_seen_) return;
  busy_left_seen_ = busy_left_;
  last_progress_ = now_;
  options_.step_flags->note_progress();
}

// A poll's work takes from nanoseconds to milliseconds, so the interval follows the time that it took.
bool PollGuard::check_busy() {
  look_around();
  const Ticks elapsed = now_ - last_busy_check_;
  last_busy_check_ = now_;
  if (elapsed < check_ticks_ && clock_.driver == nullptr) {
    busy_interval_ = std::min(2 * busy_interval_, most_busy_polls_between_checks);
  } else if (elapsed > 4 * check_ticks_) {
    busy_interval_ = std::max(busy_interval_ / 4, 1U);
  }
  busy_left_ = busy_left_seen_ = busy_interval_;
  busy_left_in_wait_ = 0;
  return true;
}

bool PollGuard::check_idle(Ticks alarm) {
  if (options_.least_backlog > 0) return time_wait(alarm);
  idle_left_ = idle_interval_;
  look_while_idle(alarm);
  return true;
}

// The clock is read only after an empty poll, so that a loop that never waits pays nothing.
bool PollGuard::time_wait(Ticks alarm) {
  if (std::exchange(busy_left_in_wait_, busy_left_) != busy_left_) last_timed_poll_ = clock_.now();
  idle_left_ = 1;
  const bool is_due = --timed_polls_left_ == 0;
  if (is_due) {
    timed_polls_left_ = idle_interval_;
    look_while_idle(alarm);
  }
  const Ticks now = clock_.now();
  waited_ += now - std::exchange(last_timed_poll_, now);
  return is_due;
}

void PollGuard::look_while_idle(Ticks alarm) {
  look_around();
  if (!patient_ && quiet() > clock_.ticks(options_.timeout)) {
    throw Failure(
        fmt::format("nothing completed or arrived for {}; check that the two addresses can ping each other "
                    "at the full MTU, "
                    "or raise --timeout if the link is just slow",
                    format_duration(options_.timeout)));
  }
  if (clock_.driver != nullptr) {
    clock_.driver->wait(patient_ ? alarm : std::min(alarm, now_ + clock_.ticks(longest_driven_step)));
  } else if (options_.channel != nullptr && !sleepless_) {
    options_.channel->sleep(deadline_in(longest_sleep));
  } else if (idle_interval_ == 1 || quiet() > clock_.ticks(quiet_before_yielding)) {
    sched_yield();
  }
}

}  // namespace rdmabench
