#pragma once

#include "common/units.hpp"

namespace rdmabench {

// The CPU time that a fixed piece of work takes the calling thread, as the mean over about that long. The
// work touches no device and no kernel, so it shows the host's own speed: the clock rate, a busy sibling
// thread, and what a hypervisor takes without saying so.
Duration probe_host(Duration length);

}  // namespace rdmabench
