#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "harness/plan/workload.hpp"

namespace rdmabench {

namespace extension {
class Kernel;
}
using extension::Kernel;

struct Resolver;
class Worker;
struct WorkerReport;

enum class Latency { none, round_trip, half_round_trip };

struct ThreadId {
  Role role = Role::source;
  uint32_t index = 0;  // among the threads that have this role in a flow, or in all the flows of one server
  bool on_iwarp = false;
};

// Some of the threads that have one role in a flow, or in all the flows of one server.
struct ThreadRange {
  uint32_t first = 0;
  uint32_t count = 0;
};

// What to tell the user about a point that can run, but will not show what its flags suggest.
struct Remarks {
  std::string subject = "this point";  // ends "--flag has no effect on"
  AxisList without_effect;             // although they have values in force
  std::vector<std::string> warnings;
};

// One round of a check run.
struct CheckRound {
  Params params;
  uint64_t messages = 0;      // in each flow
  uint64_t thread_bytes = 0;  // of buffers, or 0 if those do not grow with the messages
};

using Reports = std::span<const WorkerReport* const>;

// All that the harness knows of a timed loop. Only the first five members are required.
struct KernelType {
  std::string name;  // the value of `loop` in params, by which the other ranks find it
  AxisList axes;     // that it reads, besides axis::of_the_harness(). Any other is refused
  // At the leader: replaces each "auto", and throws Unsupported for a point that cannot run.
  std::function<void(Resolver&)> resolve;
  // The queues and memory of a thread. It throws Failure for values that resolve() could not have made.
  std::function<EndpointSpec(const Workload&, const ThreadId&)> endpoint;
  // On that thread, once the endpoint is connected. It may return null for a target that has nothing to do.
  std::function<std::unique_ptr<Kernel>(Worker&)> make;

  // The common axes that it does not read, but always runs at this value. A user may name that value.
  std::vector<std::pair<const AnyAxis*, Value>> fixed;

  Latency latency = Latency::none;
  bool measures_rate = true;
  bool is_answered = false;     // each operation is a message and its answer
  bool fills_queues = false;    // it does not wait for one request before it posts the next
  bool sends_messages = true;   // so that on UC and UD their arrivals are counted
  bool touches_payload = true;  // with the CPU, and not only through Region::upload() and download()
  bool works_without_qps = false;
  bool names_destinations = false;  // in its requests, as SRD, DC and XRC need
  bool posts_before_start = false;  // so that every QP must be connected before any kernel is made
  bool is_one_series = false;       // over time: a repetition may end in its own way, and is never retried
  bool is_collective = false;       // a source's thread is also the target of the flows to its rank
  bool provokes_rnr = false;        // so that a rise in the RNR counters is no fault

  // Whether the target's threads run. By default they do.
  std::function<bool(const Workload&)> target_runs;
  // By default each end has --threads threads, and each meets its counterpart. With this, every thread meets
  // every thread at the other ends.
  std::function<ThreadRange(const Workload&, Role, int rank)> threads;
  // On the thread, before its endpoint is made.
  std::function<void(Worker&, EndpointSpec&)> prepare;

  // By default --size.
  std::function<uint64_t(const Workload&)> operation_bytes;
  std::function<Remarks(const Params& requested, const Workload&)> remarks;
  // A round of at most so many messages, in at most so much memory for each thread. Without it there is no
  // check run.
  std::function<CheckRound(const Workload&, uint64_t messages, uint64_t most_bytes)> plan_check;
  // One thread's ceiling in operations a second, or for a latency its floor in ns, on a device that does
  // nothing.
  std::function<double(const Workload&)> own_cost;

  // The rest runs at the leader, on the reports of all the threads in one flow or in all flows.

  // For what no thread can check alone. Throws Failure.
  std::function<void(const Workload&, Reports)> check_reports;
  // Corrects the time from the sources' start to their last completion.
  std::function<double(Reports, double seconds)> sending_seconds;
  std::function<void(const Workload&, Reports, size_t ports, Tally&)> add_metrics;
  // Has the last word on the total and the flows.
  std::function<void(const Workload&, Reports, Measurement&)> summarize;

  bool takes(const AnyAxis& axis) const;
  bool is_fixed_at(const AnyAxis& axis, const Value& value) const;
};

// A kernel's file defines one of these as a global, and its benchmarks refer to that.
struct RegisteredKernel : KernelType {
  explicit RegisteredKernel(KernelType type);
  RegisteredKernel(const RegisteredKernel&) = delete;
  RegisteredKernel& operator=(const RegisteredKernel&) = delete;
};

// The harness makes its background load and its probes with these two. Stored results have the names.
constexpr const char* window_kernel_name = "stream";
constexpr const char* batch_kernel_name = "batch";

// Returns null if there is no such kernel.
const KernelType* find_kernel(const std::string& name);

// This program's kernels, axes, transports and kinds of memory, each like "kernel 'batch'".
std::vector<std::string> registered_names();
// Those of them that every rank needs for a point with these params.
std::vector<std::string> names_needed(const Params& params);

// For KernelType::make.
template <typename Loop>
std::unique_ptr<Kernel> make_kernel(Worker& worker) {
  return std::make_unique<Loop>(worker);
}

// For KernelType::plan_check, where the loop checks each message as it arrives when Workload::is_check_run().
CheckRound check_on_arrival(const Workload& workload, uint64_t messages, uint64_t most_bytes);

}  // namespace rdmabench
