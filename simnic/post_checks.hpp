// The rules that can be checked when a send request is posted.
#pragma once

#include "simnic/request.hpp"

namespace simnic {

// 0, or the error with which a NIC's driver refuses the request. A `built` one is a BuiltRequest.
int check_postable(const QueuePair& qp, const ibv_send_wr& wr, bool built);

// A request that the driver would let through and the NIC fail gets a `fault`.
void fill_request(const QueuePair& qp, const ibv_send_wr& wr, bool built, Request& request);

}  // namespace simnic
