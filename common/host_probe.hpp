#pragma once

#include "common/units.hpp"

namespace rdmabench {

// How long a fixed piece of work takes on the calling thread's CPU. It touches no device and no kernel, so it
// shows the host's own speed: the clock rate, a busy sibling thread, an emulator. The call takes about 0.1 ms.
Duration probe_host();

}  // namespace rdmabench
