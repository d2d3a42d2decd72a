// The links that a payload crosses.
#pragma once

#include "simnic/request.hpp"

namespace simnic {

// Takes the request's turn on each, from `start`, and returns when its last byte is through. The QP's route
// is aimed.
Time carry(const QueuePair& qp, const Request& request, Time start);

}  // namespace simnic
