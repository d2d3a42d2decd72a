#include "tools/compare/error_counters.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/counter_kinds.hpp"

namespace rdmabench::gate {
namespace {

// A counter that the baseline raises too is new only at this many times its worst rate.
constexpr double far_more = 10;

struct Rise {
  uint64_t count = 0;
  bool unreadable = false;
};

struct Rises {
  std::map<std::string, Rise> counters;
  uint64_t operations = 0;

  double rate(const Rise& rise) const {
    return static_cast<double>(rise.count) / static_cast<double>(std::max<uint64_t>(operations, 1));
  }
};

// Summed over the ports and files, without the counters that stood still.
Rises rises_of(const Occurrences& measured) {
  Rises rises;
  const auto add = [&](const std::string& name, std::optional<uint64_t> change) {
    if (change == 0 || kind_of_counter(name) == CounterKind::traffic) return;
    rises.counters[name].count += change.value_or(0);
    rises.counters[name].unreadable |= !change;
  };
  const auto add_ports = [&](const std::vector<PortCounters>& ports) {
    for (const PortCounters& port : ports) {
      for (const auto& [name, change] : port.port_counters) add(name, change);
      for (const auto& [name, change] : port.hw_counters) add(name, change);
    }
  };
  for (const Occurrence& occurrence : measured) {
    add_ports(occurrence.point->counters);
    add("unanswered", occurrence.point->total(&Tally::unanswered).value_or(0));
    for (const Repetition& repetition : occurrence.point->repetitions)
      rises.operations += repetition.total.operations;
    // A link's errors count even where a thread was held up. The pings that it missed then do not.
    for (const SetAside& attempt : occurrence.point->set_aside) {
      add_ports(attempt.counters);
      rises.operations += attempt.repetition.total.operations;
    }
  }
  return rises;
}

// Flows beside the measured ones share the port's counters, so an unreliable transport of theirs counts.
std::string transport_of(const PointResult& point) {
  for (const auto& [name, value] : point.params.items) {
    if (name.ends_with(".transport") && may_overrun(to_text(value))) return to_text(value);
  }
  const Value* transport = point.params.find("transport");
  return transport == nullptr ? "" : to_text(*transport);
}

}  // namespace

ErrorCounters::ErrorCounters(const Side& baseline, std::set<std::string> ignored)
    : ignored_(std::move(ignored)) {
  for (const std::string& name : baseline.point_names()) {
    for (const Occurrence& occurrence : with_status(baseline.find(name), Status::ok)) {
      const Rises rises = rises_of({occurrence});
      for (const auto& [counter, rise] : rises.counters) {
        double& worst = worst_known_[{transport_of(*occurrence.point), counter}];
        worst = std::max(worst, rises.rate(rise));
      }
    }
  }
}

std::optional<ErrorCounters::NewErrors> ErrorCounters::check(const Occurrences& before,
                                                             const Occurrences& after,
                                                             Caveats& caveats) const {
  const PointResult& point = *after.front().point;
  const std::string transport = transport_of(point);
  const bool can_tell = !before.empty() && !before.front().launch->is_imported();
  Rises old = rises_of(before);
  const Rises now = rises_of(after);
  std::vector<std::string> errors;
  // When its host stalls, a software device misses its own timeouts.
  bool may_be_stalls = after.front().launch->has_software_device();
  for (const auto& [counter, rise] : now.counters) {
    if (ignored_.contains(counter)) continue;
    const Rise& was = old.counters[counter];
    if (rise.unreadable && !was.unreadable)
      caveats.add(fmt::format("Warning: the counter {} is stuck at its maximum, or was reset", counter),
                  point.name);
    const auto known = worst_known_.find({transport, counter});
    const bool is_new = now.rate(rise) > (known == worst_known_.end() ? 0 : far_more * known->second);
    if (can_tell && is_new && kind_of_counter(counter) == CounterKind::error &&
        !is_overrun(counter, transport)) {
      errors.push_back(fmt::format("{} by {} (baseline: {})", counter, rise.count, was.count));
      may_be_stalls &=
          counts_retransmissions(counter) || counter == "duplicate_request" || counter == "unanswered";
    } else if (now.rate(rise) > far_more * old.rate(was)) {
      caveats.add(fmt::format("Warning: the counter {} {}", counter, can_tell ? "newly rose" : "rose"),
                  point.name);
    }
  }
  if (errors.empty()) return std::nullopt;
  return NewErrors{
      may_be_stalls ? Verdict::inconclusive : Verdict::failed,
      fmt::format("error counters newly rose: {}{}", fmt::join(errors, ", "),
                  may_be_stalls ? "; on a software device a stall of the host does that too" : "")};
}

}  // namespace rdmabench::gate
