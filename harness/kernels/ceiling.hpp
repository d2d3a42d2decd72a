#pragma once

#include "harness/plan/workload.hpp"

namespace rdmabench {

// The best that the harness can report on this CPU: its own loops, run for about a millisecond on calls that
// do only what every provider must, which is to read each request and hand back the signalled ones.

// For one thread, with the workload's postlist, signal interval, depth and poll batch.
double ceiling_ops_per_second(const Workload& workload);

// The median time of the workload's batch, or of one request: a clock reading, the posts and a poll.
double latency_floor_ns(const Workload& workload);

}  // namespace rdmabench
