#include "harness/plan/warnings.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace rdmabench {

std::vector<std::string> warnings_about(const Point& point, const Workload& workload) {
  const Params& in_force = workload.params;
  const Params requested = point.requested();
  Remarks remarks = workload.kernel->remarks ? workload.kernel->remarks(requested, workload) : Remarks{};
  // A datagram is one packet, whatever the path's MTU.
  if (workload.transport->single_packet) remarks.without_effect.push_back(&axis::mtu);
  if (workload.transport->chooses_own_path)
    remarks.without_effect =
        remarks.without_effect + AxisList{&axis::mtu, &axis::sl, &axis::tclass, &axis::flow_label};
  std::vector<std::string> warnings;
  // These points are not skipped, so that one flag can serve a sweep over several operations.
  for (const auto& [name, value] : point.values.items) {
    const AnyAxis& axis = *find_axis(name);
    const bool is_of_background = name.starts_with("background_");
    if ((point.benchmark->is_key(name) && !is_of_background) || value == point.benchmark->default_of(axis) ||
        value == point.benchmark->unnamed_value(axis))
      continue;
    // A benchmark with several kernels takes the axes of them all.
    const bool is_of_another_kernel =
        !axis.is_common && !workload.kernel->takes(axis) && !point.benchmark->defaults.contains(name);
    if (in_force.has(name) && !is_of_another_kernel && std::ranges::count(remarks.without_effect, &axis) == 0)
      continue;
    warnings.push_back(fmt::format("{} has no effect {}", axis.flag(),
                                   is_of_background && in_force[axis::background] > 0 ? "outside loopback"
                                   : is_of_background                                 ? "without --background"
                                   : &axis == &axis::doorbell ? "without --post-api direct"
                                                              : "on " + remarks.subject));
  }
  for (const auto& [key, flag] :
       {std::pair{&param::check_messages, "--check-messages"}, {&param::soak, "--soak"}}) {
    if (in_force.has(*key) && !workload.kernel->plan_check)
      warnings.push_back(fmt::format(
          "{} has no effect on this benchmark, which has no separate phase for checking the payload", flag));
  }
  warnings.insert(warnings.end(), remarks.warnings.begin(), remarks.warnings.end());
  return warnings;
}

}  // namespace rdmabench
