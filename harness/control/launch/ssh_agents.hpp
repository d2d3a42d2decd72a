#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "common/descriptor.hpp"
#include "harness/control/address.hpp"
#include "harness/control/launch/ssh_log.hpp"
#include "harness/control/meet.hpp"

namespace rdmabench {

struct SshOptions {
  std::vector<std::string> ssh = {"ssh"};
  std::string program;                   // rdmabench's path on the remote hosts
  std::vector<std::string> serve_flags;  // flags for `serve`, besides --attached and the like
};

// Starts agents through the user's ssh, for one run. Each agent exits when the run ends or its standard input
// closes, so none outlives this process, however it ends.
class SshAgents {
 public:
  explicit SshAgents(SshOptions options) : options_(std::move(options)) {}
  SshAgents(const SshAgents&) = delete;
  SshAgents& operator=(const SshAgents&) = delete;
  ~SshAgents();

  // Starts an agent on each [USER@]HOST[:PORT], where PORT is the agent's, and returns the agents' addresses.
  // If a host is at fault and the run can go on without it, it is noted in `meet.absent`. Any other failure
  // throws UsageError.
  std::vector<std::string> start(const std::vector<std::string>& hosts, MeetOptions& meet);

 private:
  // One run of ssh.
  struct Attempt {
    pid_t process = 0;  // 0 once it has ended
    Descriptor input;
    Descriptor output;
    Deadline deadline;
    bool has_passed_proxies = false;
    SshLog log;

    void listen();
    void stop(int signal) const;
  };

  struct Login {
    int rank = 0;
    std::string destination;  // [USER@]HOST
    Address given;
    Deadline last_retry;
    Deadline next_attempt;
    Duration pause{};
    std::optional<Attempt> attempt;
    std::optional<std::string> address;  // the agent's
  };

  Attempt spawn(const Login& login, const MeetOptions& meet) const;
  // Takes a login one step further. Returns true once it has succeeded or failed for good.
  bool advance(Login& login, MeetOptions& meet) const;
  void give_up_on(const Login& login, const std::string& trouble, MeetOptions& meet) const;
  std::string reachable_address(const Login& login, const MeetOptions& meet);

  SshOptions options_;
  std::vector<Login> logins_;
  bool is_behind_nat_ = false;
};

}  // namespace rdmabench
