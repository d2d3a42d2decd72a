#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/result.hpp"
#include "common/topology.hpp"
#include "harness/control/rendezvous.hpp"
#include "harness/health/diagnostic.hpp"
#include "harness/run/order.hpp"
#include "harness/run/worker_report.hpp"
#include "harness/verbs/endpoint_info.hpp"

namespace rdmabench {

// What the ranks of a run tell each other. In the first step each rank sends an Introduction. In the second
// it is sent its Assignment, and answers with its OpenPorts; that is repeated if they fail a trial, and for
// each launch. In each later one it is sent its part of an Order and answers with a RankReport, or with
// GpuOffers. No rank but the leader hears of more ranks than it works with.

struct Introduction {
  HostInfo host;
  std::string machine;
  Topology topology;
  std::optional<uint64_t> free_memory;
  Survey survey;
  PortRequest offered;
  std::vector<std::string> registered;  // in its program, which may be another build
  std::string terms;
};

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

// The answer to a GpuRequest.
struct GpuOffer {
  std::string problem;  // with its remedy; the rest is set only without one
  GpuInfo info;
  GpuPlacement placement;
  uint64_t free_bytes = 0;
  std::string choice;                   // which GPU it is, and why
  std::vector<Diagnostic> diagnostics;  // of the GPU and its path
};

struct RankReport {
  std::vector<WorkerReport> workers;
  std::vector<PortCounters> counters;
};

// What the threads of one end publish: by thread, and then by the peer that each is for.
using EndpointInfos = std::vector<std::vector<EndpointInfo>>;

// Defined for the types above and vectors of OpenPort, GpuOffer, SentCounts and Abort, which keeps JSON out
// of the callers.
template <typename Message>
void publish(Rendezvous& rendezvous, const std::string& key, const Message& message,
             const std::vector<int>& readers);

// Throws Failure for a message of the wrong shape.
template <typename Message>
Message look_up(Rendezvous& rendezvous, int from, const std::string& key);
template <typename Message>
std::optional<Message> collect(Rendezvous& rendezvous, int from, const std::string& key);

}  // namespace rdmabench
