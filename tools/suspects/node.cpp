#include "tools/suspects/node.hpp"

#include <fmt/format.h>

#include <map>

#include "common/host_list.hpp"

namespace rdmabench::fleet {

std::string port_name(const DeviceInfo& device) {
  return device.port == 1 ? device.name : fmt::format("{}/{}", device.name, device.port);
}

std::string Node::machine() const {
  return device.kind == "simulated" ? fmt::format("{}@{}", host, rank) : host;
}

std::string Node::fabric() const {
  return device.kind == "simulated" ? "simulated " + device.link.protocol : device.link.protocol;
}

std::string Node::model() const {
  if (device.kind == "simulated") return "simulated NIC";
  const std::string driver = device.driver.value_or(device.kind);
  const std::string card = device.board ? driver + ' ' + *device.board : driver;
  return driver == device.link.protocol ? card : fmt::format("{} on {}", card, device.link.protocol);
}

Nodes nodes_of(const std::vector<HostInfo>& hosts) {
  Nodes nodes;
  std::map<std::string, int> users;
  for (const HostInfo& host : hosts) {
    for (size_t port_index = 0; port_index < host.devices.size(); ++port_index) {
      const DeviceInfo& device = host.devices[port_index];
      const std::string port = port_name(device);
      nodes.push_back({short_host_name(host.hostname) + '/' + port,
                       host.rank,
                       port_index,
                       host.hostname,
                       device,
                       {port}});
      ++users[nodes.back().name];
    }
  }
  for (Node& node : nodes) {
    if (users[node.name] > 1) node.name += fmt::format("@{}", node.rank);
  }
  return nodes;
}

}  // namespace rdmabench::fleet
