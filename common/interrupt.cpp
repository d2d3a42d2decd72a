#include "common/interrupt.hpp"

#include <atomic>
#include <csignal>
#include <mutex>

#include "common/clock.hpp"
#include "common/error.hpp"

namespace rdmabench {
namespace {

std::atomic<Ticks> first_signal_ns = 0;
std::atomic<int> interrupt_holds = 0;

// timeout(1) and batch systems signal a process and then its group, which must not count as twice.
void on_signal(int number) {
  const Ticks now = MonotonicSource::now();
  Ticks first = 0;
  if (first_signal_ns.compare_exchange_strong(first, now) || now < first + 1'000'000'000) return;
  std::signal(number, SIG_DFL);
  std::raise(number);
}

sigset_t only_sigcont() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCONT);
  return signals;
}

}  // namespace

void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  // nohup has asked for SIGHUP to be ignored.
  struct sigaction inherited{};
  sigaction(SIGHUP, nullptr, &inherited);
  if (inherited.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  // A write past `ulimit -f` then fails as one to a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  // Blocked, it still continues the process and stays pending, where a handler would interrupt system calls.
  const sigset_t signals = only_sigcont();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

uint64_t times_continued() {
  static std::mutex mutex;
  static uint64_t times = 0;
  const sigset_t signals = only_sigcont();
  const timespec at_once{};
  const std::scoped_lock lock(mutex);
  if (sigtimedwait(&signals, nullptr, &at_once) == SIGCONT) ++times;
  return times;
}

bool interrupted() {
  return first_signal_ns != 0;
}

void check_interrupt() {
  if (interrupt_holds == 0 && interrupted()) throw RunEnded(cause_of_interrupt);
}

InterruptHold::InterruptHold(bool is_expected) : is_expected_(is_expected) {
  ++interrupt_holds;
}

InterruptHold::~InterruptHold() {
  if (is_expected_) first_signal_ns = 0;
  --interrupt_holds;
}

}  // namespace rdmabench
