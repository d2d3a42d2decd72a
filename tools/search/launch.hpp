#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/plan/plan.hpp"
#include "harness/run/coordinator.hpp"

namespace rdmabench::search {

struct Request {
  CoordinatorOptions coordinator;  // its `meet.notice` is told of the progress
  Settings settings;               // but for the lengths, which follow from the budget
  // By default, those of the search that is resumed.
  std::optional<Duration> budget;
  std::optional<int64_t> points;
  std::optional<uint64_t> seed;
  std::vector<std::string> end_flags;  // that the printed commands need
  std::string output;
  std::optional<std::string> label;
  std::string started_at;
  bool resume = false;
};

// Searches the device, keeping the result file up to date, and writes the suite of its finds beside that.
// Throws UsageError before anything is measured. A search that ends early returns what it has, with the cause
// in the result's `stopped`.
Result search_device(const Request& request);

}  // namespace rdmabench::search
