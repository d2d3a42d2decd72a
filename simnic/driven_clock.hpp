// Time for tests: it stands still while any joined thread works, and jumps to the next event once all of them
// wait. CPU time and the host's load therefore never show in a figure. Processes whose RDMABENCH_SIM_CLOCK
// names one file share one clock.
#pragma once

#include <array>
#include <atomic>
#include <ctime>

#include "simnic/clock.hpp"
#include "simnic/shared_mutex.hpp"

namespace simnic {

class DrivenClock {
 public:
  // nullptr unless the variable is set. Throws std::exception with the cause and remedy.
  static DrivenClock* get() {
    static DrivenClock* const clock = open_if_asked();
    return clock;
  }

  [[nodiscard]] Time now() const { return state_.now; }
  // Equal in two processes just when they share the clock, and never 0.
  [[nodiscard]] uint64_t identity() const { return identity_; }

  // From join() to leave(), time moves only while this thread is in wait().
  void join();
  void leave();
  // For a thread that has looked at everything it waits for since its last call. Returns when it should look
  // again, with the time no later than `until`.
  void wait(Time until);

  // This thread posted, delivered or took a completion, which may be what another thread waits for.
  static void note_action();
  // This thread's poll found nothing before `due`. If no thread has joined, the poll itself moves the clock.
  void note_empty_poll(Time due);
  // Counts a doorbell. True once this thread has rung so many at one instant that time will never move.
  bool is_stuck();

 private:
  struct Waiter {
    std::atomic<pid_t> process;  // 0: the place is free
    uint32_t round;              // in which it last found nothing to do
    Time due;
  };

  // The file's contents. A round ends with each action and each move of the clock.
  struct State {
    std::atomic<Time> now;
    std::atomic<uint32_t> round;
    std::atomic<uint32_t> places_used;
    SharedMutex mutex;
    std::array<Waiter, 4096> waiters;
  };

  DrivenClock(State& state, uint64_t identity) : state_(state), identity_(identity) {}
  static DrivenClock* open_if_asked();

  void start_round();
  void advance_if_all_wait(Time latest);
  void forget_dead_processes();

  State& state_;
  uint64_t identity_;
};

// CLOCK_MONOTONIC, which processes share.
inline Time host_time() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (now.tv_sec * ns_per_second + now.tv_nsec) * ticks_per_ns;
}

inline Time current_time() {
  const DrivenClock* driven = DrivenClock::get();
  return driven ? driven->now() : host_time();
}

}  // namespace simnic
