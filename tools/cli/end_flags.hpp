#pragma once

#include "harness/plan/plan.hpp"
#include "harness/run/coordinator.hpp"
#include "tools/cli/device_flags.hpp"
#include "tools/cli/token_flags.hpp"

namespace rdmabench {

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
