#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/result.hpp"
#include "common/topology.hpp"
#include "harness/control/rendezvous.hpp"
#include "harness/health/diagnostic.hpp"
#include "harness/run/cpu_claims.hpp"
#include "harness/run/worker_report.hpp"
#include "harness/verbs/endpoint_info.hpp"

namespace rdmabench {

// What the ranks of a run tell each other. In the first step each rank sends an Introduction. In the second
// it is sent its Assignment, and answers with its OpenPorts; that is repeated if they fail a trial, and for
// each launch. In each later one it is sent its part of an Order and answers with a RankReport. No rank but
// the leader hears of more ranks than it works with.

struct Introduction {
  HostInfo host;
  std::string machine;
  Topology topology;
  std::optional<uint64_t> free_memory;
  Survey survey;
  PortRequest offered;
};

using PortsByRank = std::map<int, std::vector<PortChoice>>;

struct Assignment {
  PortsByRank ports;  // this rank's, and those that its orders have told it of
  bool rdma_cm = false;
  bool on_trial = false;  // orders follow that try whether the ports reach each other
};

struct OpenPort {
  DeviceInfo info;
  Capabilities capabilities;
  std::vector<Diagnostic> diagnostics;  // of the port and its host
};

struct EndOrder {
  int rank = 0;
  size_t port_index = 0;
  std::vector<int> cpus;  // one for each thread
  Leeway leeway = Leeway::none;
  int memory_node = 0;
  bool crowded = false;
  bool reads_counters = false;  // true at one of the ends that share a port
  size_t id = 0;                // a server is one end of several flows
  uint32_t first_thread = 0;    // among the threads of its server's clients
};

struct FlowOrder {
  EndOrder source;
  EndOrder target;
  bool background = false;
  bool probe = false;  // a flow in the background that is timed, and is no load
  size_t index = 0;    // in the whole order; set in a rank's part

  const EndOrder& end(Role role) const { return role == Role::source ? source : target; }
};

// One repetition of one point.
struct Order {
  NamedValues params;
  uint64_t seed = 0;
  std::vector<FlowOrder> flows;  // those in the background come last
  NamedValues background_params;
  NamedValues probe_params;

  // The rest is set in a rank's part, which has only the flows that it is an end of.
  size_t all_flows = 0;
  std::vector<int> barrier;  // as much of the group as this rank must know
  PortsByRank new_ports;
  bool apart = false;      // from other groups, which have orders of their own
  bool ends_run = false;   // or a launch, or the trial of the ports
  bool reassigns = false;  // after that: another Assignment follows

  // The ranks that have an end of some flow, in order.
  std::vector<int> group() const;
  std::map<int, Order> parts() const;
};

struct RankReport {
  std::vector<WorkerReport> workers;
  std::vector<PortCounters> counters;
};

// An end's, by thread and then partner.
using EndpointInfos = std::vector<std::vector<EndpointInfo>>;

// Defined for the types above and vectors of OpenPort, SentCounts and Abort, which keeps JSON out of the
// callers.
template <typename Message>
void publish(Rendezvous& rendezvous, const std::string& key, const Message& message,
             const std::vector<int>& readers);

// Throws Failure for a message of the wrong shape.
template <typename Message>
Message look_up(Rendezvous& rendezvous, int from, const std::string& key);
template <typename Message>
std::optional<Message> collect(Rendezvous& rendezvous, int from, const std::string& key);

}  // namespace rdmabench
