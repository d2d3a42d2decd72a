// An entry of a profile's `anomalies`: conditions, and what happens to the traffic that meets them all.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>

#include "simnic/transport.hpp"

namespace simnic {

// Both bounds are inclusive.
struct Bounds {
  uint64_t min = 0;
  uint64_t max = UINT64_MAX;

  [[nodiscard]] bool contain(uint64_t value) const { return value >= min && value <= max; }
};

struct Anomaly {
  // Of one request.
  unsigned opcodes = ~0U;  // a bit for each ibv_wr_opcode
  Bounds size;
  Bounds sges;

  // Of its doorbell, its QP and its flow.
  std::optional<Transport> transport;
  std::optional<bool> bidirectional;
  std::optional<bool> mixed_sizes;
  Bounds postlist;
  Bounds depth;
  Bounds mtu;
  Bounds qps;
  Bounds regions;

  double rate_share = 1;
  double corrupt = 0;
  bool fails = false;
  bool pauses = false;
};

}  // namespace simnic
