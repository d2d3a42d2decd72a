#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "common/descriptor.hpp"
#include "harness/meet/meet.hpp"

namespace rdmabench {

struct SshOptions {
  std::vector<std::string> ssh = {"ssh"};
  std::string program;                   // at the other end
  std::vector<std::string> serve_flags;  // beside those that tie it to this process
};

// Agents started through the user's ssh, for one run. Each ends with its standard input, and so with this
// process, however that ends.
class SshAgents {
 public:
  explicit SshAgents(SshOptions options) : options_(std::move(options)) {}
  SshAgents(const SshAgents&) = delete;
  SshAgents& operator=(const SshAgents&) = delete;
  ~SshAgents();

  // Each host is [USER@]HOST[:PORT], with the agent's port. Returns the agents' addresses. One that does not
  // start is noted in `meet.absent` if the run outlives its ranks; otherwise this throws UsageError.
  std::vector<std::string> start(const std::vector<std::string>& hosts, MeetOptions& meet);

 private:
  struct Login {
    std::string host;
    pid_t process = 0;
    Descriptor input;
    Descriptor output;
    Deadline deadline;
    std::string said;
    std::optional<std::string> address;
    std::optional<std::string> trouble;
  };

  Login log_in(const std::string& host, const MeetOptions& meet) const;
  static void listen_to(Login& login);

  SshOptions options_;
  std::vector<Login> logins_;
};

}  // namespace rdmabench
