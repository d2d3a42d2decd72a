#pragma once

#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include "harness/run/coordinator.hpp"
#include "tools/sweep/sweep_plan.hpp"

namespace rdmabench {

struct RunRequest {
  Suite suite;
  Overrides overrides;
  CoordinatorOptions coordinator;
  std::vector<std::string> command;  // the arguments that measure this plan again
  std::string output;
  std::string default_output;  // if that is empty; its folder is made when needed
  std::optional<std::string> label;
  std::string started_at;
  std::optional<uint64_t> seed;  // by default a random one, or that of the run that is resumed
  bool resume = false;
  // Whether a point is steady enough for 'compare', given the result's heading.
  std::function<bool(const Result&, const PointResult&)> can_be_judged;
};

// JSON readers that use doubles keep this many bits.
constexpr int64_t largest_seed = (int64_t{1} << 53) - 1;

uint64_t random_seed();

struct LaunchName {
  std::string id;
  std::string started_at;
  std::string file_name;  // for its result: NAME-TIME-ID.json
};

// Of one that starts now. The name may be any text.
LaunchName name_launch(std::string name);

// Makes the folder of the default name. Throws UsageError.
std::string path_for_result(const RunRequest& request);

// In the plan's order, or with --shuffle in that of their first repetitions. Meets the other ranks only if a
// default sweep depends on their devices. Throws UsageError.
std::vector<std::string> list_points(const RunRequest& request);

// Meets the other ranks and prints the plan, but measures and writes nothing. Returns the points as planned.
// Throws UsageError.
std::vector<PointResult> rehearse_sweep(const RunRequest& request, bool as_json, std::FILE* plan,
                                        std::FILE* messages);

// Measures every point, keeping the result file up to date, and prints to the streams as
// make_console_reporter() says. Throws UsageError before anything is measured or written. A run that ends
// early returns what it has, with the cause in `stopped`.
Result run_sweep(const RunRequest& request, std::FILE* table, std::FILE* messages);

}  // namespace rdmabench
