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
  std::string program;                   // at the other end
  std::vector<std::string> serve_flags;  // beside those that tie it to this process
};

// Agents started through the user's ssh, for one run. Each ends with its standard input or with the run,
// and so with this process, however that ends.
class SshAgents {
 public:
  explicit SshAgents(SshOptions options) : options_(std::move(options)) {}
  SshAgents(const SshAgents&) = delete;
  SshAgents& operator=(const SshAgents&) = delete;
  ~SshAgents();

  // Each host is [USER@]HOST[:PORT], with the agent's port. Returns the agents' addresses. One that does not
  // start through its host's fault is noted in `meet.absent` if the run outlives its ranks. Any other failure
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
  // Takes a login a step further, and says whether it is settled.
  bool advance(Login& login, MeetOptions& meet) const;
  void give_up_on(const Login& login, const std::string& trouble, MeetOptions& meet) const;
  std::string reachable_address(const Login& login, const MeetOptions& meet);

  SshOptions options_;
  std::vector<Login> logins_;
  bool is_behind_nat_ = false;
};

}  // namespace rdmabench
