#include "simnic/driven_clock.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <span>
#include <system_error>
#include <utility>

#include "simnic/scheduler.hpp"
#include "simnic/simnic.hpp"

namespace simnic {
namespace {

constexpr const char* clock_variable = "RDMABENCH_SIM_CLOCK";

// What the clock knows of the calling thread.
struct Caller {
  int place = -1;      // among the waiters, once it has joined
  uint32_t round = 0;  // in which its last wait ended
  bool acted = false;
  Time due = never;  // the earliest event that its polls have seen coming
  Time rang_at = never;
  uint32_t doorbells = 0;  // at that instant
};

thread_local Caller caller;

[[noreturn]] void refuse_clock_file(const std::string& path, const std::string& cause) {
  throw std::runtime_error(std::string(clock_variable) + "='" + path + "': " + cause +
                           "; name a new file in a writable folder, or unset it");
}

}  // namespace

DrivenClock* DrivenClock::open_if_asked() {
  const char* path = std::getenv(clock_variable);
  if (path == nullptr || *path == '\0') return nullptr;
  const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  struct stat file{};
  if (fd < 0 || flock(fd, LOCK_EX) != 0 || fstat(fd, &file) != 0)
    refuse_clock_file(path, std::generic_category().message(errno));
  const bool is_new = file.st_size == 0;
  void* memory = MAP_FAILED;
  if (is_new ? ftruncate(fd, sizeof(State)) == 0 : file.st_size == sizeof(State))
    memory = mmap(nullptr, sizeof(State), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  auto* state = memory == MAP_FAILED ? nullptr : static_cast<State*>(memory);
  if (state != nullptr && is_new) {
    state->mutex.initialize();
    // Callers take a time of 0 for "not yet".
    state->now = from_ns(1e9);
  }
  flock(fd, LOCK_UN);  // the mapping would keep the lock past close()
  close(fd);
  if (state == nullptr) refuse_clock_file(path, "that file is not a clock, and cannot be made one");
  // Never destroyed, like the NIC.
  return new DrivenClock(*state, file.st_ino);
}

void DrivenClock::join() {
  const auto lock = state_.mutex.lock_unless_frozen();
  for (uint32_t place = 0; place < state_.waiters.size(); ++place) {
    Waiter& waiter = state_.waiters[place];
    if (pid_t free = 0; !waiter.process.compare_exchange_strong(free, getpid())) continue;
    waiter.round = state_.round - 1;
    state_.places_used = std::max(state_.places_used.load(), place + 1);
    caller = {.place = static_cast<int>(place), .round = waiter.round};
    return;
  }
  throw std::runtime_error("too many threads share the driven clock; use fewer threads or ranks");
}

void DrivenClock::leave() {
  // The new round comes first, so that the others look again before time moves without this thread.
  ++state_.round;
  state_.waiters[std::exchange(caller.place, -1)].process = 0;
  start_round();
}

void DrivenClock::start_round() {
  ++state_.round;
  syscall(SYS_futex, &state_.round, FUTEX_WAKE, INT_MAX);
}

void DrivenClock::wait(Time until) {
  // In real time, so that the caller also notices what the clock cannot: a signal, or its control thread.
  constexpr timespec longest_sleep{.tv_nsec = 1'000'000};
  const Time due = std::min(
      {std::max(until, now() + 1), std::exchange(caller.due, never), Scheduler::run_all_of_this_thread()});
  if (std::exchange(caller.acted, false)) {
    start_round();
  } else if (const auto lock = state_.mutex.lock_unless_frozen(); lock && caller.round == state_.round) {
    Waiter& waiter = state_.waiters.at(caller.place);
    waiter.round = caller.round;
    waiter.due = due;
    advance_if_all_wait(never);
  }
  if (caller.round == state_.round &&
      syscall(SYS_futex, &state_.round, FUTEX_WAIT, caller.round, &longest_sleep) != 0 && errno == ETIMEDOUT)
    forget_dead_processes();
  caller.round = state_.round;
}

// Needs the mutex.
void DrivenClock::advance_if_all_wait(Time latest) {
  const uint32_t round = state_.round;
  for (const Waiter& waiter : std::span(state_.waiters).first(state_.places_used)) {
    if (waiter.process == 0) continue;
    if (waiter.round != round) return;
    latest = std::min(latest, waiter.due);
  }
  // A thread that left meanwhile may have acted first.
  if (latest == never || state_.round != round) return;
  state_.now = std::max(now(), latest);
  start_round();
}

void DrivenClock::forget_dead_processes() {
  for (Waiter& waiter : std::span(state_.waiters).first(state_.places_used)) {
    pid_t process = waiter.process;
    if (process != 0 && kill(process, 0) != 0 && errno == ESRCH &&
        waiter.process.compare_exchange_strong(process, 0))
      start_round();
  }
}

void DrivenClock::note_action() {
  caller.acted = true;
}

void DrivenClock::note_empty_poll(Time due) {
  if (caller.place >= 0) {
    caller.due = std::min(caller.due, due);
    return;
  }
  if (std::exchange(caller.acted, false)) return start_round();
  if (const auto lock = state_.mutex.lock_unless_frozen())
    advance_if_all_wait(std::min(due, Scheduler::next_due_of_this_thread()));
}

bool DrivenClock::is_stuck() {
  constexpr uint32_t most_at_one_instant = 100'000;
  if (std::exchange(caller.rang_at, now()) != now()) caller.doorbells = 0;
  return ++caller.doorbells == most_at_one_instant;
}

}  // namespace simnic

using simnic::DrivenClock;

double rdmabench_simnic_clock_ns_per_tick() {
  return DrivenClock::get() == nullptr ? 0 : 1.0 / simnic::ticks_per_ns;
}

uint64_t rdmabench_simnic_clock_now() {
  return DrivenClock::get()->now();
}

void rdmabench_simnic_clock_join() {
  DrivenClock::get()->join();
}

void rdmabench_simnic_clock_leave() {
  DrivenClock::get()->leave();
}

void rdmabench_simnic_clock_wait(uint64_t until) {
  DrivenClock::get()->wait(until);
}
