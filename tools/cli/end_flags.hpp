#pragma once

#include "harness/plan/plan.hpp"
#include "harness/run/coordinator.hpp"
#include "tools/cli/device_flags.hpp"
#include "tools/cli/token_flags.hpp"

namespace rdmabench {

// Flags that several commands share.
void add_cpus_flag(Flags& flags, std::vector<int>& cpus);
void add_peer_cpus_flag(Flags& flags, std::vector<int>& cpus);
void add_peer_flag(Flags& flags, const std::string& placeholder, CoordinatorOptions& coordinator);
void add_registry_flag(Flags& flags, CoordinatorOptions& coordinator);
void add_rdma_cm_flag(Flags& flags, CoordinatorOptions& coordinator);
void add_timeout_flag(Flags& flags, CoordinatorOptions& coordinator);

// The flags that say where the two ends of a measurement are, and how they meet.
class EndFlags {
 public:
  EndFlags(CoordinatorOptions& coordinator, Settings& settings)
      : coordinator_(coordinator), settings_(settings) {}

  void add_to(Flags& flags);

  // Once parsed: checks them together, completes the options, and loads the simulated NIC if -d named it,
  // which starts the program afresh. Throws UsageError.
  void apply();

 private:
  CoordinatorOptions& coordinator_;
  Settings& settings_;
  DeviceFlags own_;
  DeviceFlags peer_;
  TokenFlags token_;
};

}  // namespace rdmabench
