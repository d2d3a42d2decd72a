#pragma once

#include <string>
#include <vector>

#include "tools/cli/flags.hpp"
#include "tools/sweep/runner.hpp"

namespace rdmabench {

// The flags of 'run' that only streams and relays have.
class StreamFlags {
 public:
  void add_to(Flags& flags, Settings& settings);

  // Checks them against the others, and lines up a relay's ranks. Throws UsageError.
  void apply(const std::string& name, bool ranks_given, RunRequest& request) const;

 private:
  void line_up(bool ranks_given, CoordinatorOptions& coordinator) const;

  std::vector<std::string> via_;
  std::vector<std::string> devices_;  // each IN or IN:OUT
  std::vector<std::string> ports_;
};

}  // namespace rdmabench
