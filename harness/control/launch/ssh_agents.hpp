#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/descriptor.hpp"
#include "harness/control/address.hpp"
#include "harness/control/launch/ssh_log.hpp"
#include "harness/control/meet.hpp"

namespace rdmabench {

// A file that an agent needs.
struct SentFile {
  std::string path;  // below the copy's folder, like bin/rdmabench
  std::string bytes;
};

struct SshOptions {
  std::vector<std::string> ssh = {"ssh"};
  std::string program;                   // rdmabench's path on the remote hosts
  std::vector<std::string> serve_flags;  // flags for `serve`, besides --attached and the like
  std::vector<SentFile> files;  // if there are any, the hosts run a copy of these in place of `program`
  std::string send_to;          // the remote folder for that copy; empty for the user's cache
};

// Starts agents through the user's ssh, for one run. Each agent exits when the run ends or its standard input
// closes, so none outlives this process, however it ends.
class SshAgents {
 public:
  explicit SshAgents(SshOptions options);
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
    int status = -1;    // its exit status, if it has exited
    Descriptor input;
    Descriptor output;
    Deadline deadline;
    bool has_passed_proxies = false;
    SshLog log;
    std::string outgoing;  // input for ssh, of which `written` bytes are in the pipe
    size_t written = 0;
    std::optional<size_t> answered;  // the last request of the remote script

    void listen();
    // Writes what the pipe takes, and returns whether it took anything.
    bool feed();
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
    bool was_sent_files = false;
  };

  Attempt spawn(const Login& login, const MeetOptions& meet) const;
  // Takes a login one step further. Returns true once it has succeeded or failed for good.
  bool advance(Login& login, MeetOptions& meet);
  void answer_script(Login& login, const MeetOptions& meet) const;
  // The cause and remedy, if the login worked and the program could not be put in place or run.
  std::optional<std::string> program_fault(const Attempt& attempt, const std::string& trouble) const;
  void give_up_on(const Login& login, const std::string& trouble, MeetOptions& meet);
  void refuse_program_faults(const MeetOptions& meet) const;
  std::string reachable_address(const Login& login, const MeetOptions& meet);

  SshOptions options_;
  std::string script_;  // with --send-program, all of the remote script but its last command
  std::vector<Login> logins_;
  std::map<std::string, std::vector<std::string>> program_faults_;  // the hosts that have each
  bool is_behind_nat_ = false;
};

}  // namespace rdmabench
