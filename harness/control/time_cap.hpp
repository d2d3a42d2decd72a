#pragma once

#include <thread>

#include "harness/control/rendezvous.hpp"

namespace rdmabench {

// Enforces an agent's time limit: ends the run after `longest`, unless this object is destroyed first.
class TimeCap {
 public:
  TimeCap(Rendezvous& rendezvous, Duration longest);

 private:
  std::jthread timer_;
};

}  // namespace rdmabench
