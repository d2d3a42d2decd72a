#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/plan/workload.hpp"
#include "harness/run/cpu_claims.hpp"
#include "harness/verbs/choice.hpp"

namespace rdmabench {

using PortsByRank = std::map<int, std::vector<PortChoice>>;

// The threads at one end of a flow.
struct EndOrder {
  int rank = 0;
  size_t port_index = 0;  // among the ports that the rank has open
  std::vector<int> cpus;  // one for each thread
  Leeway leeway = Leeway::none;
  int memory_node = 0;
  // Of the payload, like "cuda:3". place_threads() takes it from the params, unless it is set already.
  std::string memory;
  std::optional<GpuPlacement> gpu;
  bool crowded = false;
  bool reads_counters = false;  // true at one of the ends that share a port
  size_t id = 0;                // the same in all the flows that a server's end is in
  uint32_t first_thread = 0;    // among the threads of its server's clients
};

struct FlowOrder {
  EndOrder source;
  EndOrder target;
  size_t group = 0;
  size_t index = 0;  // in the whole order; set in a rank's part

  const EndOrder& end(Role role) const { return role == Role::source ? source : target; }
};

enum class FlowRole {
  measured,    // makes up the point's total
  load,        // runs from before the measured flows start until they have ended
  probe,       // is timed for as long as they run
  concurrent,  // starts with them and runs for as long, whatever its kernel
};

// Flows of one shape.
struct FlowGroup {
  NamedValues params;
  FlowRole role = FlowRole::measured;
  std::string name;  // that a suite gave it

  bool is_in_background() const { return role == FlowRole::load || role == FlowRole::probe; }
};

// A GPU that a port is to use.
struct GpuRequest {
  size_t port_index = 0;
  std::string memory;  // like "cuda:3", or "cuda" for the nearest

  auto operator<=>(const GpuRequest&) const = default;
};

// One repetition of one point.
struct Order {
  std::vector<FlowGroup> groups;  // the measured one comes first
  std::vector<FlowOrder> flows;   // in the order of their groups
  uint64_t seed = 0;
  bool connects_first = false;  // every rank connects its QPs before any makes a kernel

  // The rest is set in a rank's part, which has only the flows that the rank is an end of.
  size_t all_flows = 0;
  std::vector<int> barrier;  // as many of the order's ranks as this one must know
  PortsByRank new_ports;
  std::vector<GpuRequest> gpus;  // to open, in a step that has no flows
  bool apart = false;            // from other ranks, which have orders of their own
  bool ends_run = false;         // or a launch, or the trial of the ports
  bool reassigns = false;        // another Assignment follows that end
  std::string note;              // for the rank's program, in a step that has no flows

  Workload measured() const { return Workload(Params(groups.at(0).params)); }
  size_t measured_flows() const;
  // The --peer-* flags are for the other ranks, and for the far end of a flow within rank 0.
  bool is_peer(const FlowOrder& flow, Role role) const;
  // The ranks that have an end of some flow, in order.
  std::vector<int> ranks() const;
  std::map<int, Order> parts() const;
};

}  // namespace rdmabench
