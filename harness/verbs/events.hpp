#pragma once

#include <infiniband/verbs.h>

#include <optional>
#include <string>
#include <vector>

#include "common/error.hpp"

namespace rdmabench {

class Port;

// A failure that the device reported about a request: an error completion, a refusal or an event.
struct DeviceFault : Failure {
  using Failure::Failure;
};

// What a status means depends on the device, which the loops do not know. explain_failure() adds that.
struct CompletionFault : DeviceFault {
  CompletionFault(const std::string& event, const std::string& usual_causes, const ibv_wc& failed)
      : DeviceFault(event + "; " + usual_causes), event_length(event.size()), completion(failed) {}

  size_t event_length;
  ibv_wc completion;
};

struct AsyncEvent {
  std::string text;  // its name, its QP or port, and the likely causes
  bool spoils_point = false;
};

// What an event means to a point on that port of the device. Nothing for a routine one.
std::optional<AsyncEvent> interpret_event(const ibv_async_event& event, uint8_t port);

// Takes and acknowledges the context's asynchronous events, and gives those that are not routine.
std::vector<AsyncEvent> take_async_events(ibv_context* context, uint8_t port);

// Every open context hears of a port's events, also while its rank is idle or its point has failed elsewhere.
// This takes them before they can be laid on a later point, and gives a warning for each.
std::vector<std::string> take_earlier_events(const Port& port);

// Throws DeviceFault for an event that spoils the point, and adds the others to the warnings.
void check_async_events(ibv_context* context, const Port& port, std::vector<std::string>& warnings);

// The failure's text, with the events that may explain it, and what the device was being asked to do.
std::string explain_failure(const Failure& failure, ibv_context* context, const Port& port,
                            const std::string& operation);

}  // namespace rdmabench
