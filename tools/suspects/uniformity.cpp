#include "tools/suspects/uniformity.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/host_list.hpp"

namespace rdmabench::fleet {
namespace {

std::map<std::string, std::string> settings_of(const DeviceInfo& device) {
  std::map<std::string, std::string> settings = {{"mtu", std::to_string(device.mtu)}};
  if (device.firmware) settings["firmware"] = *device.firmware;
  if (const auto rate = device.link.bits_per_second)
    settings["link_rate"] = fmt::format("{:g} Gb/s", *rate / 1e9);
  if (device.pcie && device.pcie->width) settings["pcie_width"] = fmt::format("x{}", *device.pcie->width);
  if (device.pcie && device.pcie->speed) settings["pcie_speed"] = *device.pcie->speed;
  return settings;
}

template <typename Value>
Value commonest(const std::map<Value, std::vector<std::string>>& holders) {
  // Of equals, the last.
  return std::ranges::max_element(holders.rbegin(), holders.rend(), {},
                                  [](const auto& entry) { return entry.second.size(); })
      ->first;
}

}  // namespace

std::vector<ConfigMismatch> mismatched_settings(const Nodes& nodes) {
  std::map<std::pair<std::string, std::string>, std::map<std::string, std::vector<std::string>>> holders;
  for (const Node& node : nodes) {
    for (const auto& [what, value] : settings_of(node.device))
      holders[{what, node.model()}][value].push_back(node.name);
  }
  std::vector<ConfigMismatch> mismatches;
  for (const auto& [key, by_value] : holders) {
    const std::string usual = commonest(by_value);
    for (const auto& [value, names] : by_value) {
      if (value != usual) mismatches.push_back({key.first, usual, value, names});
    }
  }
  return mismatches;
}

std::vector<DeadPort> missed_ports(const Nodes& nodes, const std::vector<DeadPort>& dead) {
  struct Rail {
    std::set<std::string> hosts;
    std::set<std::string> names;
  };
  std::map<std::string, Rail> rails;
  for (const Node& node : nodes) {
    rails[node.rail()].hosts.insert(node.host);
    rails[node.rail()].names.insert(port_name(node.device));
  }
  std::map<std::string, std::set<std::string>> down;
  for (const DeadPort& port : dead) down[port_name(port.device)].insert(port.host);
  std::vector<DeadPort> missed = dead;
  std::erase_if(missed, [&](const DeadPort& port) {
    const std::string name = port_name(port.device);
    return std::ranges::none_of(rails, [&](const auto& entry) {
      const Rail& rail = entry.second;
      return !rail.hosts.contains(port.host) && rail.hosts.size() >= down[name].size() &&
             (rail.names.contains(name) || rail.names.size() > 1);
    });
  });
  return missed;
}

std::vector<ConfigMismatch> missing_nics(const Nodes& nodes, const std::vector<std::string>& hosts,
                                         std::optional<size_t> expected) {
  std::map<std::string, std::set<std::string>> ports;
  for (const std::string& host : hosts) ports[host];
  for (const Node& node : nodes) ports[node.host].insert(port_name(node.device));
  std::map<size_t, std::vector<std::string>> holders;
  for (const auto& [host, own] : ports) holders[own.size()].push_back(short_host_name(host));
  const size_t usual = expected.value_or(holders.empty() ? 0 : holders.rbegin()->first);
  std::vector<ConfigMismatch> mismatches;
  for (const auto& [count, names] : holders) {
    if (count < usual) mismatches.push_back({"nics", std::to_string(usual), std::to_string(count), names});
  }
  return mismatches;
}

}  // namespace rdmabench::fleet
