#pragma once

#include <vector>

#include "harness/verbs/choice.hpp"
#include "harness/verbs/qp_group.hpp"
#include "harness/verbs/region.hpp"
#include "harness/verbs/targets.hpp"

namespace rdmabench {

// What a thread publishes so that one other thread can reach it.
struct EndpointInfo {
  QpInfo qps;
  std::vector<uint32_t> shared_qps;
  TargetsInfo targets;
  RegionName inbox;
  RegionName outbox;
  RegionName control;
};

// A thread at another end.
struct RemoteEndpoint {
  const PortChoice* port = nullptr;
  EndpointInfo info;
};

}  // namespace rdmabench
