#pragma once

#include <string>

#include "common/clock.hpp"
#include "common/result.hpp"
#include "common/topology.hpp"
#include "harness/health/diagnostic.hpp"

namespace rdmabench {

// Will the figures be good? These checks only read a few files, each of which may be missing.

struct HostView {
  std::string root;  // of /sys and /proc; empty but in tests
  Topology topology = Topology::get();
  Clock clock = Clock::get();

  std::string folder_of(const DeviceInfo& device) const {
    return root + "/sys/class/infiniband/" + device.name;
  }
};

// Memlock, governor, clock, CPUs and huge pages. What does not matter to that kind of device is a note.
Diagnostics check_host(const HostView& host, const DeviceInfo& device);

// PCIe, MTU, bonding, and the CPUs near it.
Diagnostics check_port(const HostView& host, const DeviceInfo& port);

// Both, on this host.
Diagnostics quick_checks(const DeviceInfo& port);

// The command that gives a port on Ethernet the full MTU, or what to do on InfiniBand.
std::string how_to_raise_mtu(const DeviceInfo& port);

// What a rise in a counter of errors or congestion means, and what to do about it.
Diagnostic explain_counter(const std::string& name);

// One for each error counter that rose in the timed phase.
Diagnostics rising_counters(const Measurement& measurement, const std::string& transport,
                            bool expects_rnr = false);

}  // namespace rdmabench
