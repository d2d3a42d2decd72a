#include "harness/verbs/events.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <poll.h>

#include <algorithm>

#include "common/descriptor.hpp"
#include "common/text.hpp"
#include "harness/verbs/port.hpp"

namespace rdmabench {
namespace {

std::string list_events(const std::vector<AsyncEvent>& events) {
  // One fault can raise an event on each of thousands of QPs.
  constexpr size_t most_listed = 3;
  std::vector<std::string> texts;
  for (const AsyncEvent& event : events) {
    if (texts.size() < most_listed) add_once(texts, event.text);
  }
  return fmt::format("{}", fmt::join(texts, ". Then "));
}

}  // namespace

std::optional<AsyncEvent> interpret_event(const ibv_async_event& event, uint8_t port) {
  const auto told = [&](const char* name, const std::string& where, const char* causes) {
    return fmt::format("'{}' ({}){}; {}", ibv_event_type_str(event.event_type), name, where, causes);
  };
  const auto on_qp = [&](const char* name, const char* causes) {
    return AsyncEvent{told(name, fmt::format(" on QP {:#x}", event.element.qp->qp_num), causes), true};
  };
  const auto elsewhere = [&](const char* name, const char* causes) {
    return AsyncEvent{told(name, "", causes), true};
  };
  switch (event.event_type) {
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_QP_LAST_WQE_REACHED:
    case IBV_EVENT_SQ_DRAINED:
      return std::nullopt;
    case IBV_EVENT_QP_FATAL:
      return on_qp("IBV_EVENT_QP_FATAL", "the connection broke, or the NIC could not reach the QP's queues");
    case IBV_EVENT_QP_REQ_ERR:
      return on_qp("IBV_EVENT_QP_REQ_ERR",
                   "a request from the peer was invalid, as when the ends' MTUs differ");
    case IBV_EVENT_QP_ACCESS_ERR:
      return on_qp("IBV_EVENT_QP_ACCESS_ERR",
                   "a request from the peer had a bad key or address, or the IOMMU refused it");
    case IBV_EVENT_PATH_MIG_ERR:
      return on_qp("IBV_EVENT_PATH_MIG_ERR", "the path to the peer changed, and the QP could not follow");
    case IBV_EVENT_CQ_ERR:
      return elsewhere("IBV_EVENT_CQ_ERR", "a CQ overran, or the NIC could not write to it");
    case IBV_EVENT_SRQ_ERR:
      return elsewhere("IBV_EVENT_SRQ_ERR", "the NIC could not read the shared receive queue");
    case IBV_EVENT_DEVICE_FATAL:
      return elsewhere("IBV_EVENT_DEVICE_FATAL", "the NIC has failed or is being reset; see dmesg");
    case IBV_EVENT_PORT_ERR:
      return AsyncEvent{told("IBV_EVENT_PORT_ERR", fmt::format(" on port {}", event.element.port_num),
                             "the link went down: check the cable and the switch"),
                        event.element.port_num == port};
    default:
      return AsyncEvent{fmt::format("'{}'", ibv_event_type_str(event.event_type))};
  }
}

std::vector<AsyncEvent> take_async_events(ibv_context* context, uint8_t port) {
  std::vector<AsyncEvent> events;
  // A device without events may leave the descriptor at 0, which is not ours to read.
  if (context->async_fd <= 0) return events;
  set_nonblocking(context->async_fd);
  ibv_async_event event{};
  while (wait_for(context->async_fd, POLLIN, 0) && ibv_get_async_event(context, &event) == 0) {
    // Its QP cannot be destroyed until it is acknowledged.
    if (auto news = interpret_event(event, port)) events.push_back(std::move(*news));
    ibv_ack_async_event(&event);
  }
  return events;
}

std::vector<std::string> take_earlier_events(const Port& port) {
  std::vector<std::string> warnings;
  for (ibv_context* context : {port.context(), port.rdma_cm_context()}) {
    if (context == nullptr) continue;
    for (const AsyncEvent& event : take_async_events(context, port.number()))
      add_once(warnings,
               fmt::format("before the point, {} reported {}", port.capabilities().name, event.text));
  }
  return warnings;
}

void check_async_events(ibv_context* context, const Port& port, std::vector<std::string>& warnings) {
  const std::string& device = port.capabilities().name;
  std::vector<AsyncEvent> events = take_async_events(context, port.number());
  if (std::ranges::any_of(events, &AsyncEvent::spoils_point)) {
    std::erase_if(events, [](const AsyncEvent& event) { return !event.spoils_point; });
    throw DeviceFault("the device reported " + list_events(events));
  }
  for (const AsyncEvent& event : events)
    add_once(warnings, fmt::format("during the point, {} reported {}; see dmesg", device, event.text));
}

std::string explain_failure(const Failure& failure, ibv_context* context, const Port& port,
                            const std::string& operation) {
  const std::vector<AsyncEvent> events = take_async_events(context, port.number());
  std::string text = failure.what();
  if (const auto* fault = dynamic_cast<const CompletionFault*>(&failure)) {
    for (const auto& [name, limits] : port.capabilities().limits) {
      const auto explain = find_transport(name).explain;
      if (const char* causes = explain != nullptr ? explain(fault->completion) : nullptr)
        text = text.substr(0, fault->event_length) + "; " + causes;
    }
  }
  if (!events.empty()) text += ". The device reported " + list_events(events);
  if (events.empty() && dynamic_cast<const DeviceFault*>(&failure) == nullptr) return text;
  return fmt::format("{}. The operation was {}", text, operation);
}

}  // namespace rdmabench
