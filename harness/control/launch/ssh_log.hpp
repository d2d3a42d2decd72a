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

  // Where the agent listens, once it has said so.
  std::optional<std::string> agent_address() const;

  // The IP address that ssh called, if it called the host itself.
  std::optional<std::string> dialled_address() const;

  // A server hung up before it introduced itself, as sshd does past its MaxStartups.
  bool was_dropped() const;

  // Every proxy on the way has let ssh in, and the last has been asked for the host.
  bool has_passed_proxies() const;

  // For a login that failed: false if a proxy may be the cause.
  bool blames_the_host(bool has_ended) const;

  // The line that best says why it failed.
  std::string last_words() const;

 private:
  size_t count(std::string_view phrase) const;
  bool has(std::string_view phrase) const { return text_.find(phrase) != std::string::npos; }
  std::optional<std::string> between(std::string_view before, char after, size_t from = 0) const;

  std::string text_;
};

}  // namespace rdmabench
