#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/result.hpp"
#include "tools/perftest/command_line.hpp"

namespace rdmabench::stand_in {

// One measurement's figures as perftest defines and prints them.
struct Row {
  std::string header;  // these two have no newline
  std::string text;
  std::string before;                     // the lines of -H
  std::string bare;                       // what --output prints
  std::vector<std::string> json_members;  // of "results"
  double average = 0;                     // these two are what -w and -y judge
  double message_rate = 0;
};

// The sum of the flows that `counts`, by their indexes. Each is timed apart, as perftest times each
// direction.
Row bandwidth_row(const CommandLine& line, int64_t size, const Repetition& repetition,
                  const std::function<bool(size_t flow)>& counts);

// Of a run of so many iterations, and of one that goes by time.
Row latency_row(const CommandLine& line, int64_t size, const Histogram& samples);
Row mean_latency_row(const CommandLine& line, int64_t size, const Tally& tally);

}  // namespace rdmabench::stand_in
