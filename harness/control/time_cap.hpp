#pragma once

#include <thread>

#include "harness/control/rendezvous.hpp"

namespace rdmabench {

// Ends the run once it has lasted that long, unless this is destroyed first.
class TimeCap {
 public:
  TimeCap(Rendezvous& rendezvous, Duration longest);

 private:
  std::jthread timer_;
};

}  // namespace rdmabench
