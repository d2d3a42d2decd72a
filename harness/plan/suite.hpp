#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/plan/extra_time.hpp"
#include "harness/plan/plan.hpp"
#include "harness/plan/suite_criteria.hpp"

namespace rdmabench {

// The text given for each axis, under the axis's name.
using Sweeps = std::map<std::string, std::string>;

// The settings that a suite, one of its entries or the flags have given.
struct GivenSettings {
  std::optional<int64_t> iterations;
  std::optional<Duration> duration;
  std::optional<Duration> warmup;
  std::optional<int> repetitions;
  std::optional<bool> verify;
  std::optional<int64_t> check_messages;
  std::optional<Duration> soak;
  std::optional<bool> also_alone;

  // A duration takes the place of iterations, and iterations of a duration.
  void apply_to(Settings& settings) const;
};

constexpr int most_repetitions = 1'000'000;

// These throw UsageError.
int64_t parse_iterations(const std::string& text);
Duration parse_positive_duration(const std::string& text);

struct SuiteEntry {
  const Benchmark* benchmark = nullptr;
  Sweeps sweeps;  // with the suite's shared ones
  GivenSettings settings;
  std::string place;              // in its file, for messages; empty for a plain benchmark
  std::optional<Point> repeated;  // of an earlier result, in place of the sweeps
  std::vector<SuiteEntry> with;   // flow groups that run beside each of its points
  std::string name;               // of such a group
  std::optional<FlowPath> path;   // of such a group
};

// What 'run' measures. A plain benchmark is a suite of one entry.
struct Suite {
  std::string name;
  std::string description;
  std::string caution;  // what its loads may do to others, which is said before it runs
  bool shuffle = false;
  std::optional<ExtraTime> extra_time;
  GivenSettings settings;
  std::vector<SuiteEntry> entries;
  SuiteCriteria criteria;
  std::vector<std::string> warnings;
};

// The text of each file in benchmarks/suites, by its name.
const std::map<std::string, std::string>& builtin_suites();

// Reads what results/suite.schema.json describes. Throws UsageError, with the place of the mistake.
Suite parse_suite(const std::string& text, const std::string& file);

// A benchmark, a built-in suite or a suite file, in that order. Throws UsageError.
Suite load_suite(const std::string& name);

// "a benchmark (bandwidth, ...), a suite (paper, ...) or a suite file".
std::string describe_what_runs();

}  // namespace rdmabench
