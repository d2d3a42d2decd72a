// What happens to a request at the far end. The sender does the responder's work too.
#pragma once

#include "simnic/request.hpp"

namespace simnic {

struct Outcome {
  ibv_wc_status status = IBV_WC_SUCCESS;
  Time retry_after = 0;  // not 0: the receiver was not ready, or is held by a frozen sender
};

Outcome deliver(QueuePair& qp, Request& request);

}  // namespace simnic
