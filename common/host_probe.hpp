#pragma once

#include <functional>
#include <optional>

#include "common/descheduling.hpp"
#include "common/units.hpp"

namespace rdmabench {

// The CPU time that a fixed piece of work takes the calling thread, as the mean over about that long. The
// work touches no device and no kernel, so it shows the host's own speed: the clock rate, a busy sibling
// thread, and what a hypervisor takes without saying so. Nothing if the CPU clock does not move.
std::optional<Duration> probe_host(Duration length,
                                   const std::function<Duration()>& cpu_time = thread_cpu_time);

}  // namespace rdmabench
