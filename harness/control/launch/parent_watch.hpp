#pragma once

#include <atomic>
#include <thread>

#include "common/units.hpp"

namespace rdmabench {

// Interrupts this process, as SIGTERM does, if whoever started it goes away or never comes.
class ParentWatch {
 public:
  // It is cut at the end of the descriptor's input, which may be -1 for none, or at the deadline. The
  // interrupt follows after the grace.
  ParentWatch(int descriptor, Deadline deadline, Duration grace = {});

  void lift_deadline() { deadline_ = Deadline::max(); }

 private:
  std::atomic<Deadline> deadline_;
  std::jthread watcher_;
};

}  // namespace rdmabench
