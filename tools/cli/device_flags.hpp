#pragma once

#include <optional>
#include <string>

#include "harness/verbs/choice.hpp"
#include "tools/cli/flags.hpp"

namespace rdmabench {

// -d, -i and -x, or their twins for the other end.
struct DeviceFlags {
  PortRequest request;
  bool simulated = false;
  std::optional<std::string> profile;

  void add_to(Flags& flags);
  void add_twins_to(Flags& flags);
  void add_address_to(Flags& flags, const std::string& help);

  // The value of -d.
  void take_devices(const std::string& text);

  // Loads the simulated NIC if -d named it, which starts the program afresh.
  void apply() const;

 private:
  void take_ports(const std::string& text);
  void take_gid_index(const std::string& text);
};

// HRD_REGISTRY_IP, if it is set.
std::optional<std::string> registry_from_environment();

}  // namespace rdmabench
