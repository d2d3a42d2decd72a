#pragma once

#include "common/histogram.hpp"
#include "harness/verbs/calls.hpp"

namespace rdmabench {

// Sets the calls that poll through ibv_start_poll and its kin.
void use_extended_poll(Calls& calls, const CqOptions& cq);

// The times between send completions, by the NIC's clock. The send CQ's cq_context points here.
struct CompletionGaps {
  // Throws Unsupported.
  explicit CompletionGaps(ibv_context* context);

  uint64_t mask;
  double ns_per_tick;
  uint64_t previous = 0;  // the last timestamp, or 0 before the first
  HistogramRecorder recorder;
};

}  // namespace rdmabench
