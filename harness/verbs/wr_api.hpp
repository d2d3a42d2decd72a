#pragma once

#include "harness/verbs/calls.hpp"

namespace rdmabench {

// Sets the calls that post `sender`'s requests through ibv_wr_start and its kin.
void use_wr_api(Calls& calls, const QpSpec& sender);

}  // namespace rdmabench
