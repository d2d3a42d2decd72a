#pragma once

#include <optional>
#include <string>

#include "tools/compare/replicates.hpp"

namespace rdmabench::gate {

// How the time of a host's fixed piece of work has changed.
struct HostChange {
  std::string host;
  double log_ratio = 0;  // above 0 for a slower host
  double deviation = 0;  // of the logarithm between repetitions, on the side where that is more
};

// At the host that slowed most, over these points' repetitions. Nothing unless both sides recorded it.
std::optional<HostChange> change_of_hosts(const Occurrences& before, const Occurrences& after);

// The most of a figure's loss, as a logarithm, that a slower host can explain.
double loss_from_speed(const HostChange& change, const Replicates& before, const Replicates& after);
// The same for a software device, whose work the host does where no thread of the run can watch it.
double loss_of_software_device(const Occurrences& before, const Occurrences& after);
// The same for the time in which the host kept threads from running.
double loss_from_descheduling(const Occurrence& point, const std::string& metric, const Replicates& before,
                              const Replicates& after);

}  // namespace rdmabench::gate
