#pragma once

#include <atomic>
#include <thread>

#include "common/units.hpp"

namespace rdmabench {

// Interrupts this process, as SIGTERM does, if whoever started it goes away or never comes.
class ParentWatch {
 public:
  // The interrupt comes at the deadline, or `grace` after the descriptor reaches end of file. Give -1 for no
  // descriptor.
  ParentWatch(int descriptor, Deadline deadline, Duration grace = {});

  void lift_deadline() { deadline_ = Deadline::max(); }

 private:
  std::atomic<Deadline> deadline_;
  std::jthread watcher_;
};

}  // namespace rdmabench
