#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/host.hpp"
#include "harness/verbs/gid.hpp"
#include "harness/verbs/handles.hpp"
#include "harness/verbs/network.hpp"

namespace rdmabench {

// What can be learnt about a port without making a QP.
struct PortSurvey {
  DeviceInfo info;
  std::string problem;  // why it cannot be used; empty if it can
  bool manages_nvswitches = false;
  bool needs_grh = false;
  GidTable gids;
  GidTable addresses;                            // for rdma_cm, where the GIDs are not IP addresses
  std::optional<double> netdev_bits_per_second;  // ranks software devices, which have no rate of their own

  const std::string& protocol() const { return info.link.protocol; }
  // The table that tells which ports can reach each other.
  const GidTable& reach() const { return protocol() == "iwarp" ? addresses : gids; }
};

struct Survey {
  std::vector<PortSurvey> ports;
  std::string why_none;  // with the remedy, if there are no ports
};

Survey survey_ports();

// All but the port's own facts, from the device's folder in sysfs.
DeviceInfo describe_device_at(const std::string& folder, const std::string& name,
                              const ibv_device_attr& attributes);

// The rest, from what the verbs say of the port. The device is described already.
PortSurvey describe_port(const std::string& folder, DeviceInfo info, ibv_transport_type transport,
                         const ibv_port_attr& port, GidTable gids, const Network& network);

// Throws Failure.
ContextHandle open_device(const std::string& name);

// The nominal rate for ibv_port_attr's codes; nothing for an unknown one.
std::optional<int> lanes_of_width(int active_width);
std::optional<double> lane_bits_per_second(int active_speed);
// On InfiniBand; nothing where the nominal rate is the data rate.
std::optional<double> share_left_by_line_coding(int active_speed);

}  // namespace rdmabench
