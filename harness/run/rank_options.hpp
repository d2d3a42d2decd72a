#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/run/messages.hpp"
#include "harness/verbs/registration.hpp"

namespace rdmabench {

class Worker;

// What a rank's own program decides and watches, whoever leads the run. A hook that is set runs on the rank's
// control thread, and may throw as a step may.
struct RankOptions {
  PortRequest offered;
  std::string terms;  // for the leader's program to read in RankInfo
  std::vector<std::string> gpu_registrations = all_gpu_registrations();

  // Before the rank acts on them.
  std::function<void(const Assignment&)> admit_ports;
  std::function<void(const Order&)> admit_order;
  // For Coordinator::tell().
  std::function<void(const std::string&)> hear;

  // These two leave out check runs. The first is given the first thread of each of the rank's ends.
  std::function<void(const std::vector<const Worker*>&)> connected;
  std::function<void(bool begins)> timed_phase;
};

}  // namespace rdmabench
