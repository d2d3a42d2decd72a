#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "common/histogram.hpp"
#include "common/host.hpp"
#include "common/json_fwd.hpp"
#include "common/statistics.hpp"

namespace rdmabench {

// The result model. results/result.schema.json describes its JSON form.

using Value = std::variant<bool, int64_t, std::string>;

// Named values in a fixed order.
struct NamedValues {
  std::vector<std::pair<std::string, Value>> items;

  const Value* find(const std::string& name) const;
};

std::string to_text(const Value& value);

using Metrics = std::map<std::string, std::optional<double>>;
using Estimates = std::map<std::string, std::optional<Estimate>>;

// What one flow, or all of them together, did in one timed phase.
struct Tally {
  uint64_t operations = 0;
  double seconds = 0;
  std::optional<uint64_t> verified_bytes;
  // The rest is for UC and UD, where a send proves nothing.
  std::optional<uint64_t> sent;
  std::optional<uint64_t> received;
  std::optional<uint64_t> unanswered;
  std::optional<uint64_t> lost_slots;
  Metrics metrics;
  std::optional<uint64_t> bytes;  // where operations differ in size
  std::optional<uint64_t> checked_messages;
  std::optional<uint64_t> arrival_samples;    // where `received` is estimated from them
  std::optional<double> descheduled_seconds;  // of the thread that was kept from running longest
  std::optional<double> sample_p99_ns;        // where the samples are too few for the metric
  std::vector<double> qp_shares;              // of one flow's operations, if they were asked for

  // Whether the host kept a thread from running for enough of the phase to show in the figures.
  bool was_disturbed() const;
};

struct Repetition {
  Tally total;
  std::vector<Tally> flows;
  std::optional<int64_t> launch;                     // from 1; each opens the devices anew
  std::vector<std::optional<double>> host_probe_ns;  // by rank; nothing for one that was not probed
};

struct FlowEnd {
  int rank = 0;
  std::string host;
  std::string device;
  int port = 1;

  bool operator==(const FlowEnd&) const = default;
};

struct Flow {
  FlowEnd from;
  FlowEnd to;
  std::optional<std::string> role;  // "background" or "probe" for a flow that is no part of the point's total
  std::optional<std::string> group;         // the name that a suite gave such a flow
  std::optional<std::string> latency_kind;  // of a flow in such a group
};

// The GPU that holds a thread's payload.
struct GpuPlacement {
  std::string memory;        // among the host's `gpus`
  std::string registration;  // "dma-buf", "data-direct" or "peer-memory"
  std::string distance;      // from the port

  bool operator==(const GpuPlacement&) const = default;
};

struct Placement {
  int rank = 0;
  std::string role;
  int cpu = 0;
  std::optional<int> cpu_node;
  std::optional<int> memory_node;
  uint64_t page_bytes = 0;
  std::optional<GpuPlacement> gpu;
};

using CounterChanges = std::map<std::string, std::optional<uint64_t>>;

struct PortCounters {
  FlowEnd end;
  CounterChanges port_counters;
  CounterChanges hw_counters;
};

// What a stream delivered in one interval.
struct Interval {
  double start_seconds = 0;
  double seconds = 0;
  uint64_t bytes = 0;
  size_t repetition = 0;

  double end_seconds() const { return start_seconds + seconds; }
  double bits_per_second() const { return seconds > 0 ? 8 * static_cast<double>(bytes) / seconds : 0; }
};

// A repetition that was measured again. It is no part of its point's figures.
struct SetAside {
  std::string reason;
  Repetition repetition;
  Histogram histogram;
  std::vector<PortCounters> counters;
};

// Everything that one repetition adds to its point: a line of the journal.
struct Measurement {
  Repetition repetition;
  std::vector<Histogram> latencies;  // one per flow, one for them all, or none
  std::vector<Placement> placement;
  std::vector<PortCounters> counters;
  NamedValues params;  // values in force that are known only once QPs exist
  Metrics overhead;
  std::vector<std::string> warnings;
  std::vector<Interval> intervals;
  std::optional<Interval> worst_interval;
  std::vector<SetAside> set_aside;  // the attempts before this one
};

enum class Status { ok, skipped, failed };

struct PointResult {
  std::string name;
  std::string benchmark;
  NamedValues axes;
  NamedValues params;
  Status status = Status::ok;
  std::optional<std::string> reason;
  std::optional<std::string> path;
  std::optional<std::string> latency_kind;
  std::vector<Flow> flows;

  // Built up by add().
  std::vector<Repetition> repetitions;
  std::vector<Histogram> latencies;
  std::vector<Placement> placement;
  std::vector<PortCounters> counters;
  Metrics overhead;
  std::vector<std::string> warnings;
  std::vector<Interval> intervals;  // of one repetition after another, on one clock
  std::optional<Interval> worst_interval;
  std::vector<SetAside> set_aside;

  void add(const Measurement& measurement);
  // As the next repetition's. One that broke off leaves nothing else.
  void add_intervals(const std::vector<Interval>& series);

  Histogram pooled_latency() const;
  Estimates estimates() const;
  Estimates flow_estimates(size_t flow) const;

  // Whether under 99% of the offered rate was achieved; nothing for a closed loop.
  std::optional<bool> saturated() const;

  // The flow of a relay on which parts spend longest; nothing for any other point.
  std::optional<size_t> slowest_hop() const;

  // The sum over the repetitions; nothing if they do not have that count.
  std::optional<uint64_t> total(std::optional<uint64_t> Tally::* count) const;
};

struct Result {
  bool complete = false;
  std::optional<std::string> stopped;
  std::string launch_id;
  std::optional<std::string> label;
  std::string started_at;
  uint64_t seed = 0;
  std::string rendezvous;
  std::vector<std::string> warnings;
  std::vector<HostInfo> hosts;
  std::vector<PointResult> points;
  // Further members of the file's top level, such as "suite" and "findings", as JSON text.
  std::map<std::string, std::string> sections;
};

constexpr int result_format_version = 1;

// latency_min_ns and its kin for the prefix "latency"; nothing from an empty histogram.
Metrics histogram_metrics(const Histogram& histogram, const std::string& prefix = "latency");

RDMABENCH_DECLARE_JSON(NamedValues);
RDMABENCH_DECLARE_JSON(Histogram);
RDMABENCH_DECLARE_JSON(GpuPlacement);
RDMABENCH_DECLARE_JSON(Placement);
RDMABENCH_DECLARE_JSON(PortCounters);
RDMABENCH_DECLARE_JSON(Interval);
RDMABENCH_DECLARE_JSON(SetAside);
RDMABENCH_DECLARE_JSON(Measurement);
RDMABENCH_DECLARE_JSON(Status);
// Reading gives back a point's description and outcome, without what add() builds up.
RDMABENCH_DECLARE_JSON(PointResult);
// All but the points.
RDMABENCH_DECLARE_JSON(Result);

}  // namespace rdmabench
