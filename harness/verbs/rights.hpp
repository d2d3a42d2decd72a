#pragma once

#include <optional>

#include "harness/plan/service.hpp"
#include "harness/plan/workload.hpp"

namespace rdmabench {

// The access flags of one thread's QPs and regions: what the workload needs, and no more.
struct Rights {
  unsigned qps = 0;
  unsigned outbox = 0;
  unsigned inbox = 0;
  std::optional<unsigned> control;  // if there is such a region
};

// What every payload buffer has, besides the rights of a peer.
unsigned payload_access(const Workload& workload);

Rights rights_in_pair(const Workload& workload, Role role, bool iwarp);
Rights rights_in_service(const Workload& workload, const Outfit& outfit, bool iwarp);

}  // namespace rdmabench
