#include "harness/control/poll_pause.hpp"

#include <algorithm>
#include <utility>

namespace rdmabench {

bool PollPause::sleep(Deadline deadline) {
  constexpr Duration shortest = std::chrono::microseconds(50);
  constexpr Duration longest = std::chrono::milliseconds(50);
  std::unique_lock lock(mutex_);
  const Deadline now = std::chrono::steady_clock::now();
  if (now >= deadline) return false;
  const Duration length = std::clamp<Duration>((now - last_activity_) / 4, shortest, longest);
  if (!woken_) wakeup_.wait_until(lock, std::min(deadline, now + length));
  return !std::exchange(woken_, false);
}

void PollPause::wake() {
  const std::lock_guard lock(mutex_);
  woken_ = true;
  wakeup_.notify_one();
}

void PollPause::note_activity() {
  const std::lock_guard lock(mutex_);
  last_activity_ = std::chrono::steady_clock::now();
  wakeup_.notify_one();
}

}  // namespace rdmabench
