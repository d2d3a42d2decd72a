#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "common/result.hpp"
#include "common/units.hpp"
#include "harness/verbs/port.hpp"

namespace rdmabench {

using CounterValues = std::map<std::string, uint64_t>;

struct CounterReading {
  CounterValues port;
  CounterValues hardware;
};

// How long the kernel may serve a cached value of the port's hw_counters.
Duration counter_lifespan(const Port& port);

CounterReading read_counters(const Port& port);
CounterReading read_counters_in(const std::string& device_folder, const DeviceInfo& port);

// Port counters stick at their highest value, which has from 4 to 64 bits.
bool is_saturated(const std::string& name, uint64_t value);

// Nothing for a counter that is saturated, or was reset.
CounterChanges changes_between(const CounterValues& before, const CounterValues& after);

}  // namespace rdmabench
