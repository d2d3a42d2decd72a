#pragma once

#include <string>
#include <vector>

#include "harness/run/worker.hpp"
#include "tools/perftest/command_line.hpp"

namespace rdmabench::stand_in {

// What perftest prints of a test before its table, from the values that are in force.
struct Banner {
  // The workers are this end's, once their QPs are connected.
  Banner(const CommandLine& line, const std::vector<const Worker*>& workers);

  std::string text;
  std::vector<std::string> json_members;  // of "test_info"
  std::vector<std::string> warnings;      // of flags that the route or the host has overruled
};

// The rule between the parts of the output, with its newline.
std::string rule(size_t length = 87);

}  // namespace rdmabench::stand_in
