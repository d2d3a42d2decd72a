#pragma once

#include <condition_variable>
#include <mutex>

#include "common/units.hpp"

namespace rdmabench {

// The sleep between the polls of a backend that cannot block on its input. The sleep grows with the time
// since the last activity, so polling adds at most a quarter to a wait, and nearly stops while workers run.
class PollPause {
 public:
  // Sleeps once. Returns false if the caller should stop polling: the deadline has passed, or wake() was
  // called.
  bool sleep(Deadline deadline);
  void wake();
  void note_activity();

 private:
  std::mutex mutex_;
  std::condition_variable wakeup_;
  bool woken_ = false;
  Deadline last_activity_ = std::chrono::steady_clock::now();
};

}  // namespace rdmabench
