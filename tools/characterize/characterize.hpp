#pragma once

#include <optional>
#include <string>

#include "harness/plan/plan.hpp"
#include "harness/run/coordinator.hpp"
#include "tools/characterize/study.hpp"

namespace rdmabench::characterize {

struct Request {
  CoordinatorOptions coordinator;  // its `meet.notice` is told of the progress
  Settings settings;               // but for the lengths, which follow from the budget
  Duration budget = std::chrono::minutes(10);
  std::string output;
  std::optional<std::string> label;
  std::string started_at;
  uint64_t seed = 0;
};

// Characterizes the device, keeping the result file up to date. Throws UsageError before anything is
// measured. A run that ends early returns what it has, with the cause in the result's `stopped`.
Study::Outcome characterize_device(const Request& request);

}  // namespace rdmabench::characterize
