#include "tools/export/origin.hpp"

namespace rdmabench {
namespace {

void add_end(Origin& origin, const FlowEnd& end, const std::vector<HostInfo>& hosts) {
  origin.hosts.insert(end.host);
  origin.devices.insert(end.device);
  for (const HostInfo& host : hosts) {
    if (host.rank != end.rank) continue;
    for (const DeviceInfo& device : host.devices) {
      if (device.name != end.device) continue;
      origin.kinds.insert(device.kind);
      origin.firmwares.insert(device.firmware.value_or(""));
    }
  }
}

}  // namespace

Origin origin_of(const PointResult& point, const std::vector<HostInfo>& hosts) {
  Origin origin;
  for (const Flow& flow : point.flows) {
    add_end(origin, flow.from, hosts);
    add_end(origin, flow.to, hosts);
  }
  // An imported point has no flows, but if its result has one device, that is the one.
  if (point.flows.empty() && hosts.size() == 1 && hosts[0].devices.size() == 1)
    add_end(origin, {hosts[0].rank, hosts[0].hostname, hosts[0].devices[0].name}, hosts);
  for (auto* words : {&origin.hosts, &origin.devices, &origin.kinds, &origin.firmwares}) words->erase("");
  return origin;
}

Origin origin_of(const Flow& flow, const std::vector<HostInfo>& hosts) {
  return origin_of(PointResult{.flows = {flow}}, hosts);
}

}  // namespace rdmabench
