#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rdmabench {

// What `ssh -v` and the remote command have printed. The exit status is 255 whatever went wrong, so only this
// tells a host that is down from a jump host that is. "Proxy" covers ProxyJump and ProxyCommand.
class SshLog {
 public:
  void append(std::string_view text);

  // The address on which the agent listens, once it has printed it.
  std::optional<std::string> agent_address() const;

  // The IP address that ssh called, if it called the host itself.
  std::optional<std::string> dialled_address() const;

  // Whether a server hung up before its banner, as sshd does beyond its MaxStartups.
  bool was_dropped() const;

  // Whether every proxy on the way has let ssh in, and the last has been asked to connect to the host.
  bool has_passed_proxies() const;

  // Whether a failed login is the host's fault. False if a proxy may be the cause.
  bool blames_the_host(bool has_ended) const;

  // Whether the login shell or the loader could not run the remote program. `status` is ssh's exit status.
  bool lacks_program(int status) const;

  // These three read what the script of --send-program says: that it runs, the number of the input that it
  // has last asked for, and the cause and remedy of its failure.
  bool script_has_begun() const;
  std::optional<size_t> wanted_input() const;
  std::optional<std::string> script_failure() const;

  // The line of output that best explains why the login failed.
  std::string last_words() const;

 private:
  size_t count(std::string_view phrase) const;
  bool has(std::string_view phrase) const { return text_.find(phrase) != std::string::npos; }
  std::optional<std::string> between(std::string_view before, char after, size_t from = 0) const;

  std::string text_;
};

}  // namespace rdmabench
