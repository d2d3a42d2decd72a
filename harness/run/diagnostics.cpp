#include "harness/run/diagnostics.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/health/checks.hpp"

namespace rdmabench {
namespace {

Symptom differing_mtus(const DeviceInfo& own, const DeviceInfo& leaders, const std::string& leader) {
  const DeviceInfo& lower = own.mtu < leaders.mtu ? own : leaders;
  return {
      .check = "mtu-mismatch",
      .subject = fmt::format("{} port {}", own.name, own.port),
      .seen = fmt::format("its MTU is {}, and that of {} on {} is {}", own.mtu, leaders.name, leader,
                          leaders.mtu),
      .matters =
          own.link.protocol == "iwarp"
              ? "TCP takes the lower"
              : fmt::format(
                    "points use {0}, so only '--mtu {0}' or less works, and with -R large messages can fail",
                    lower.mtu),
      .fix = fmt::format("at the end with {}, {}", lower.mtu, how_to_raise_mtu(lower))};
}

Symptom differing_versions(const HostInfo& own, const HostInfo& leader) {
  return {.check = "version",
          .seen = fmt::format("it runs rdmabench {}, and {} runs {}", own.tool_version, leader.hostname,
                              leader.tool_version),
          .matters = "they speak one protocol, but their loops may differ",
          .fix = "install the same version at both ends before you take a baseline"};
}

}  // namespace

Symptoms symptoms_of(const std::vector<Teammate>& ranks) {
  Symptoms symptoms;
  const Teammate& leader = ranks.front();
  for (const Teammate& mate : ranks) {
    const std::string& host = mate.host.hostname;
    for (size_t lane = 0; lane < std::min(mate.lanes.size(), leader.lanes.size()); ++lane) {
      gather(symptoms, mate.lanes[lane].symptoms, host);
      const DeviceInfo& own = mate.lanes[lane].info;
      const DeviceInfo& leaders = leader.lanes[lane].info;
      if (own.mtu != leaders.mtu && own.link.protocol == leaders.link.protocol)
        gather(symptoms, {differing_mtus(own, leaders, leader.host.hostname)}, host);
    }
    if (!mate.lanes.empty() && mate.host.tool_version != leader.host.tool_version)
      gather(symptoms, {differing_versions(mate.host, leader.host)}, host);
  }
  return symptoms;
}

}  // namespace rdmabench
