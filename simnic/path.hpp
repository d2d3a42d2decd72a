// The links that a payload crosses: the wire, and those inside the made-up server at each end.
//
// A link serves messages in the order of their posting, so one that waits at its sender holds up later ones
// to that receiver. In a server a port's loopback does not cross the wire, and may exceed `link_gbps`.
#pragma once

#include "simnic/request.hpp"

namespace simnic {

void record_part(PartRecord& record, const Part& part);

// Takes the request's turn on each, from `start`, and returns when its last byte is through. The QP's route
// is aimed.
Time carry(const QueuePair& qp, const Request& request, Time start);

// Those of the ports and GPUs at the request's ends.
struct PathFaults {
  double corrupt = 0;
  bool read_fails = false;
};
PathFaults faults_on_path(const QueuePair& qp, const Request& request);

}  // namespace simnic
