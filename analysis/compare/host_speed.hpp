#pragma once

#include <optional>
#include <string>

#include "analysis/compare/side.hpp"

namespace rdmabench::gate {

// How the time of a host's fixed piece of work has changed.
struct HostChange {
  std::string host;
  double log_ratio = 0;  // above 0 for a slower host
};

// At the host that slowed most, over these points' repetitions. Nothing unless both sides recorded it.
std::optional<HostChange> change_of_hosts(const Occurrences& before, const Occurrences& after);

}  // namespace rdmabench::gate
