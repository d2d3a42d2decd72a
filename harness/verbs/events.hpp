#pragma once

#include <infiniband/verbs.h>

#include <string>
#include <vector>

#include "common/error.hpp"
#include "harness/plan/workload.hpp"

namespace rdmabench {

// A failure that the device reported about a request: an error completion, a refusal or an event.
struct DeviceFault : Failure {
  using Failure::Failure;
};

struct AsyncEvent {
  std::string text;  // its name, its QP or port, and the likely causes
  bool spoils_point = false;
};

// Takes and acknowledges the context's asynchronous events, and gives those that are not routine.
std::vector<AsyncEvent> take_async_events(ibv_context* context);

// Throws DeviceFault for an event that spoils the point, and adds the others to the warnings.
void check_async_events(ibv_context* context, const std::string& device, std::vector<std::string>& warnings);

// The failure's text, with the events that may explain it, and what the device was being asked to do.
std::string explain_failure(const Failure& failure, ibv_context* context, const Workload& workload);

}  // namespace rdmabench
