#include "tools/doctor/idle_counters.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/counter_kinds.hpp"

namespace rdmabench::doctor {

IdleCounters::IdleCounters(const HostView& host, const DeviceInfo& port)
    : folder_(host.folder_of(port)),
      port_(port),
      subject_(fmt::format("{} port {}", port.name, port.port)),
      before_(read()) {}

CounterValues IdleCounters::read() const {
  CounterReading reading = read_counters_in(folder_, port_);
  reading.port.merge(reading.hardware);
  std::erase_if(reading.port,
                [](const auto& counter) { return kind_of_counter(counter.first) == CounterKind::traffic; });
  return reading.port;
}

Diagnostics IdleCounters::diagnostics() const {
  Diagnostics diagnostics;
  std::vector<std::string> earlier;
  const CounterValues now = read();
  for (const auto& [name, change] : changes_between(before_, now)) {
    const uint64_t value = now.at(name);
    const bool is_error = kind_of_counter(name) == CounterKind::error;
    if (change > 0) {
      diagnostics.push_back(explain_counter(name));
      diagnostics.back().seen = fmt::format("the counter {} rose by {} while it was watched", name, *change);
    } else if (is_error && is_saturated(name, value)) {
      diagnostics.push_back({.check = "stuck-counter",
                             .seen = fmt::format("the counter {} is stuck at its maximum, {}", name, value),
                             .matters = "there have been many such errors, and more would not show",
                             .fix = "reset it with 'perfquery -R', and look again"});
    } else if (is_error && value > 0) {
      earlier.push_back(fmt::format("{} {}", name, value));
    }
  }
  if (!earlier.empty()) {
    diagnostics.push_back({.check = "earlier-errors",
                           .severity = Severity::note,
                           .seen = fmt::format("it has counted errors before: {}", fmt::join(earlier, ", ")),
                           .matters = "they are not rising now, but may under load",
                           .fix = "run 'rdmabench run bandwidth', which warns of any that rise"});
  }
  for (Diagnostic& diagnostic : diagnostics) diagnostic.subject = subject_;
  return diagnostics;
}

}  // namespace rdmabench::doctor
