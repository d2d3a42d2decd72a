#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/units.hpp"
#include "harness/plan/params.hpp"
#include "harness/verbs/endpoint_spec.hpp"
#include "harness/verbs/queue_sizes.hpp"

namespace rdmabench {

struct KernelType;

// The source of a flow starts each operation, whichever way the data goes.
enum class Role { source, target };

inline std::string to_text(Role role) {
  return role == Role::source ? "source" : "target";
}

// When a phase ends: at whichever of these is given and comes first.
struct Limit {
  std::optional<uint64_t> operations;
  std::optional<Duration> duration;
};

// The kernel that stands in for a one-sided one at an agent that lacks it.
inline const std::string passive_target_name = "passive target";

// The values in force for one group of flows, with those that the harness reads. Every rank builds the same
// one.
struct Workload {
  // Throws Unsupported if this program lacks the kernel, and Failure for values that no leader could have
  // sent.
  explicit Workload(Params in_force);

  Params params;
  const KernelType* kernel;
  const Transport* transport;
  uint32_t threads;
  Limit limit;
  Limit warmup;
  bool verify;
  uint32_t check_rounds;  // of a check run, each as long as `limit`

  bool is_check_run() const { return check_rounds > 0; }
  bool reliable() const { return transport->reliable; }
  bool measures_latency() const;
  // Whether its threads go as fast as they can, so that one that never waits is the limit.
  bool judges_cpu() const;
  // Whether the threads of that role run in a phase. The others only set up and check.
  bool runs(Role role) const;
  uint64_t operation_bytes() const;
};

// Throws Failure unless each axis has a value that it accepts.
void check_axes(const Params& params);
// Throws Failure, for values that contradict each other.
void expect_of_plan(bool condition);

// These translate the common axes for the verbs layer.
const Transport& transport_of(const Params& params);
// Of a thread: its QPs, each counted once for every target that it has.
int64_t destinations_of(const Params& params);
int64_t targets_of(const Params& params);
// The memory at this end or the other, as allocate_memory() names it, but perhaps without a GPU's number.
std::string memory_of(const Params& params, bool at_peer);
bool cpu_reaches_payload(const Params& params);  // at both ends
// rdma_cm makes the QPs of two ends at once, which in one process could not be told apart.
bool weighs_queues(const Params& params);
ConnectionOptions connection_options(const Params& params);
PostApi post_api_of(const Params& params);
QueueOptions queue_options(const Params& params);
QueueShape queue_shape(const Params& params);

// Slots for messages of so many bytes, each with room for a header before it. The access flags are for the
// peer.
RegionSpec payload_region(const Params& params, uint64_t slots, uint64_t bytes, unsigned remote_access = 0,
                          uint64_t header = 0);

}  // namespace rdmabench
