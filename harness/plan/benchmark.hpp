#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/plan/kernel_type.hpp"
#include "harness/verbs/capabilities.hpp"

namespace rdmabench {

// What a default sweep may depend on.
struct Surroundings {
  std::vector<int> cpu_nodes;
  std::vector<int> memory_nodes;
  std::function<int64_t()> max_inline;               // opens the device
  std::map<std::string, std::string> sweeps;         // the text that the user gave for each axis
  int64_t cpus = 1;                                  // that this process may use
  std::function<std::vector<Capabilities>()> ports;  // opens the ports in use at all ends
  int64_t other_ranks = 1;
  // The ports that decide which transports a default has. A mere listing may find none.
  std::function<std::vector<Capabilities>()> deciding_ports = [] { return std::vector<Capabilities>(); };

  bool offers(const std::string& transport) const;
  // What `--transport auto` means.
  std::string usual_transport() const;
  int64_t lowest(int64_t Capabilities::* limit) const;
  std::optional<int64_t> largest_given(const std::string& axis) const;
};

struct KeyAxis {
  std::string name;
  std::string sweep;  // as on the command line; only a description if there is a function
  std::function<std::string(const Surroundings&)> sweep_here;
};

// The transports in `always`, and then those in `where_offered` that every port has.
KeyAxis transports(const std::string& always, const std::string& where_offered);

enum class Traffic {
  to_peers,    // rank 0 to each other rank
  from_peers,  // the reverse
  to_self,     // rank 0 to itself, through its own NIC
  incast,      // each other rank to rank 0
  outcast,     // the reverse
  all_to_all,
  collective,   // the same, but a rank has one end on each port for all its flows
  permutation,  // each rank to one other
  scan,         // pair by pair, in rounds that tools/fleet plans
  chain,        // each rank to the next
  to_server,    // clients on the other ranks to a server on rank 0
  to_clients,   // the reverse
};

inline bool is_pattern(Traffic traffic) {
  return traffic == Traffic::incast || traffic == Traffic::outcast || traffic == Traffic::all_to_all ||
         traffic == Traffic::collective || traffic == Traffic::permutation;
}

// A metric that a benchmark's table shows beside the usual ones.
struct MetricColumn {
  std::string title;
  std::string metric;
};

// A benchmark's one kernel, or the several from which a function picks for each point.
struct KernelChoice {
  using Pick = std::function<const KernelType&(const Params&)>;

  KernelChoice(const KernelType& only)  // NOLINT(google-explicit-constructor): most benchmarks name just one
      : all{&only}, pick([kernel = &only](const Params&) -> const KernelType& { return *kernel; }) {}
  KernelChoice(std::vector<const KernelType*> several, Pick choose)
      : all(std::move(several)), pick(std::move(choose)) {}

  std::vector<const KernelType*> all;
  Pick pick;
};

struct Benchmark {
  std::string name;
  std::string question;
  // Part of every point's name, in this order: changing them renames points in users' baselines.
  std::vector<KeyAxis> axes;
  std::map<std::string, std::string> defaults;  // single values, for other axes
  KernelChoice kernel;
  Traffic traffic = Traffic::to_peers;
  std::vector<std::string> refused;  // axes that the kernel would take, or that another axis decides
  // Gives the key axes that do not apply to a point one value, so that such points become one.
  std::function<void(Params&)> simplify;
  // Works out values, in place of the kernel's usual choices, before the point is resolved.
  std::function<void(Params&)> tune;
  bool also_alone = false;  // each repetition is first measured without its background flows
  // For a load that is meant to do harm: what it may do to others. No built-in suite but `isolation` has one.
  std::string caution;
  std::vector<MetricColumn> columns;
  std::optional<Duration> duration;  // of a repetition, in place of the usual default

  bool is_key(const std::string& axis) const;
  // Whether some point of it reads the axis.
  bool takes(const AnyAxis& axis) const;
  // An axis that it does not take may still be given the value that it has anyway.
  bool allows(const AnyAxis& axis, const SweepItem& item) const;
  bool allows(const AnyAxis& axis, const std::string& sweep) const;
  // For a sweep that is given to several benchmarks: what this one allows of it, which may be nothing.
  std::string allowed_part(const AnyAxis& axis, const std::string& sweep) const;

  Value default_of(const AnyAxis& axis) const;
  // The value that a point's name leaves out.
  Value unnamed_value(const AnyAxis& axis) const;
};

// A benchmark's file defines one of these.
struct RegisterBenchmark {
  explicit RegisterBenchmark(Benchmark benchmark);
};

const std::map<std::string, Benchmark>& all_benchmarks();

// Throws UsageError.
const Benchmark& find_benchmark(const std::string& name);

// "0,1", for a KeyAxis.
std::string comma_separated(const std::vector<int>& values);

}  // namespace rdmabench
