#include "harness/verbs/counters.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/counter_kinds.hpp"
#include "common/sysfs.hpp"
#include "harness/verbs/ethtool.hpp"
#include "harness/verbs/network.hpp"

namespace rdmabench {
namespace {

std::string folder_of(const Port& port) {
  return fmt::format("{}/ports/{}", port.context()->device->ibdev_path, port.number());
}

CounterValues read_folder(const std::string& folder) {
  CounterValues values;
  for (const std::string& name : list_folder(folder)) {
    if (name == "lifespan") continue;
    if (const auto value = read_number(folder + name)) values.emplace(name, *value);
  }
  return values;
}

std::vector<std::string> physical_netdevs(const std::string& device_folder, const DeviceInfo& port) {
  if (!port.netdev || !is_ethernet(port.link.protocol) || port.kind == "simulated") return {};
  if (port.link.bond_members) return Network().bond_members(*port.netdev, port.name);
  const auto own = Network::netdevs_of_port(device_folder, port.port);
  return own.empty() ? std::vector{*port.netdev} : own;
}

}  // namespace

// The widths in the InfiniBand PortCounters attribute. Others have 32 bits, or 64 where extended.
bool is_saturated(const std::string& name, uint64_t value) {
  static const std::map<std::string, int> narrow = {{"local_link_integrity_errors", 4},
                                                    {"excessive_buffer_overrun_errors", 4},
                                                    {"link_error_recovery", 8},
                                                    {"link_downed", 8},
                                                    {"port_xmit_constraint_errors", 8},
                                                    {"port_rcv_constraint_errors", 8},
                                                    {"symbol_error", 16},
                                                    {"port_rcv_errors", 16},
                                                    {"port_rcv_remote_physical_errors", 16},
                                                    {"port_rcv_switch_relay_errors", 16},
                                                    {"port_xmit_discards", 16},
                                                    {"VL15_dropped", 16}};
  const auto found = narrow.find(name);
  return value == UINT64_MAX || value == (uint64_t{1} << (found == narrow.end() ? 32 : found->second)) - 1;
}

CounterReading read_counters_in(const std::string& device_folder, const DeviceInfo& port) {
  const std::string folder = fmt::format("{}/ports/{}", device_folder, port.port);
  CounterReading reading{read_folder(folder + "/counters/"), read_folder(folder + "/hw_counters/")};
  // Pauses are counted by the Ethernet device, and not by the RDMA port.
  for (const std::string& netdev : physical_netdevs(device_folder, port)) {
    for (const auto& [name, value] : read_ethtool_statistics(netdev)) {
      if (counts_pause_frames(name)) reading.hardware[name] += value;
    }
  }
  return reading;
}

Duration counter_lifespan(const Port& port) {
  const uint64_t milliseconds = read_number(folder_of(port) + "/hw_counters/lifespan").value_or(0);
  return std::chrono::milliseconds(std::min<uint64_t>(milliseconds, 1000));
}

CounterReading read_counters(const Port& port) {
  // A provider that counts in user space brings its files up to date when the port is queried.
  ibv_port_attr ignored{};
  ibv_query_port(port.context(), port.number(), &ignored);
  return read_counters_in(port.context()->device->ibdev_path, port.info());
}

CounterChanges changes_between(const CounterValues& before, const CounterValues& after) {
  CounterChanges changes;
  for (const auto& [name, value] : after) {
    const auto start = before.find(name);
    const bool valid = start != before.end() && value >= start->second && !is_saturated(name, value);
    changes[name] = valid ? std::optional(value - start->second) : std::nullopt;
  }
  return changes;
}

}  // namespace rdmabench
