#pragma once

#include <optional>

#include "harness/control/launch/ssh_agents.hpp"
#include "tools/cli/run_flags.hpp"

namespace rdmabench {

// The other ranks of `rdmabench run`, if a launcher has started them or ssh is to.
class Cluster {
 public:
  // Meets or starts them, and completes the coordinator's options. Throws UsageError.
  explicit Cluster(RunFlags& flags);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  bool is_led_by_another() const { return launched_.rank != 0; }
  // Does this rank's part, and returns its exit status.
  int follow_the_leader();

 private:
  void meet_the_launched(const RunFlags& flags);
  void start_agents(const RunFlags& flags);

  CoordinatorOptions& coordinator_;
  Launched launched_;
  std::optional<SshAgents> agents_;
};

}  // namespace rdmabench
