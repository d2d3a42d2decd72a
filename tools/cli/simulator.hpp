#pragma once

#include <optional>
#include <string>
#include <vector>

namespace rdmabench {

constexpr const char* simulated_device = "sim0";

// Sets the environment so that programs started from here have the simulated NIC, and no other.
// Throws UsageError for a bad profile.
void preload_simulator(const std::string& profile);

// Starts this program afresh with the simulated NIC, unless it has it already. Call it before any verb.
void switch_to_simulator(const std::optional<std::string>& profile);

// If this process has the simulated NIC, drives or skews the clock as the environment asks, and makes the
// profile's made-up server, if any, the host_root().
void follow_simulator();

// The simulated NIC's tables, as rows of fields. simnic/simnic.hpp says what the fields are.
using SimulatorTable = std::vector<std::vector<std::string>>;
SimulatorTable simulator_profiles();
SimulatorTable simulator_profile_keys();
SimulatorTable simulator_rules();

}  // namespace rdmabench
