#include "harness/run/diagnostics.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/health/checks.hpp"

namespace rdmabench {
namespace {

Diagnostic differing_mtus(const DeviceInfo& own, const DeviceInfo& leaders, const std::string& leader) {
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

Diagnostic differing_versions(const HostInfo& own, const HostInfo& leader) {
  return {.check = "version",
          .seen = fmt::format("it runs rdmabench {}, and {} runs {}", own.tool_version, leader.hostname,
                              leader.tool_version),
          .matters = "the two versions work together, but may measure differently",
          .fix = "install the same version at both ends before you take a baseline"};
}

}  // namespace

Diagnostics diagnostics_of(const std::vector<RankInfo>& ranks) {
  Diagnostics diagnostics;
  const RankInfo& leader = ranks.front();
  for (const RankInfo& rank_info : ranks) {
    const std::string& host = rank_info.host.hostname;
    for (size_t port_index = 0; port_index < std::min(rank_info.ports.size(), leader.ports.size());
         ++port_index) {
      gather(diagnostics, rank_info.ports[port_index].diagnostics, host);
      const DeviceInfo& own = rank_info.ports[port_index].info;
      const DeviceInfo& leaders = leader.ports[port_index].info;
      if (own.mtu != leaders.mtu && own.link.protocol == leaders.link.protocol)
        gather(diagnostics, {differing_mtus(own, leaders, leader.host.hostname)}, host);
    }
    if (!rank_info.ports.empty() && rank_info.host.tool_version != leader.host.tool_version)
      gather(diagnostics, {differing_versions(rank_info.host, leader.host)}, host);
  }
  return diagnostics;
}

}  // namespace rdmabench
