#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/plan/benchmark.hpp"

namespace rdmabench {

// Where flows run that are not the measured ones, in the words of --background-path and --background-at.
struct FlowPath {
  std::string path = "loopback";
  std::string at = "this";

  bool is_loopback() const { return path == "loopback"; }
  bool operator==(const FlowPath&) const = default;
};

struct Point {
  const Benchmark* benchmark = nullptr;
  std::string name;
  NamedValues values;             // what was asked for
  NamedValues axes;               // the parts of the name, but "=postlist" for an axis that follows another
  NamedValues in_force;           // the params of the earlier measurement that it repeats, if any
  std::vector<Point> concurrent;  // other flows that run beside its own, each under its group's name
  std::optional<FlowPath> path;   // of such a group, in place of its benchmark's

  // A value for every axis that applies: those above, and the defaults.
  Params requested() const;
  // Asks for the first value that was in force earlier and differs in these. Returns false if there is none.
  bool ask_as_earlier(const NamedValues& params);
  // Also extends its name.
  void add_concurrent(std::vector<Point> groups);
};

// The part of a point's name that lists its concurrent groups, with '+' between them.
constexpr const char* with_axis = "with";

// A point's params have those of each concurrent group as "GROUP.name". These put them there, and take them
// out.
void add_group_params(NamedValues& params, const Point& group, const NamedValues& own);
NamedValues group_params(const NamedValues& params, const std::string& group);

// What holds for every point of a run.
struct Settings {
  std::optional<int64_t> iterations;
  Duration duration = std::chrono::milliseconds(100);  // unless there are iterations
  std::optional<Duration> warmup;
  int repetitions = 5;
  bool rdma_cm = false;
  bool verify = true;
  std::optional<int64_t> check_messages;
  std::optional<Duration> soak;
  bool also_alone = false;  // as Benchmark::also_alone
  std::vector<int> cpus;
  std::vector<int> peer_cpus;
  // For streams and relays. The first two take the place of iterations and the duration.
  std::optional<int64_t> bytes;
  bool forever = false;
  std::optional<Duration> interval;
};

constexpr size_t most_points = 1'000'000;

// The product of the axes, without repeats; the last axis varies fastest. Throws UsageError.
std::vector<Point> make_plan(const Benchmark& benchmark, const Surroundings& surroundings);

// Keeps the points whose names match a POSIX extended expression, or, after a leading '-', do not match it.
void filter_plan(std::vector<Point>& plan, const std::string& expression);

}  // namespace rdmabench
