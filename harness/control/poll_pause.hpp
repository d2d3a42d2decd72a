#pragma once

#include <condition_variable>
#include <mutex>

#include "common/units.hpp"

namespace rdmabench {

// The sleep between the polls of a backend that nothing wakes. It grows with the quiet before it, so polling
// adds at most a quarter to a wait and all but stops while workers run.
class PollPause {
 public:
  // False if it is time to return: the deadline has passed, or wake() was called.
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
