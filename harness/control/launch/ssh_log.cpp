#include "harness/control/launch/ssh_log.hpp"

#include <algorithm>
#include <array>

#include "common/text.hpp"
#include "common/units.hpp"

namespace rdmabench {
namespace {

// Phrases in the output of OpenSSH's `ssh -v`.
constexpr std::string_view starts_proxy = "debug1: Executing proxy ";
constexpr std::string_view asks_for_next_hop = "debug1: channel_connect_stdio_fwd";
constexpr std::string_view next_hop_failed = "open failed: connect failed";
constexpr std::string_view next_hop_failed_in_master = "Session open refused by peer";
constexpr std::string_view no_introduction = "_exchange_identification: ";
constexpr std::string_view logged_in = "debug1: Sending command";

// Whether the line says nothing about why a login failed: it is debug output of -v, or only a consequence.
bool is_ssh_chatter(std::string_view line) {
  constexpr std::array<std::string_view, 9> starts = {"debug",
                                                      "rdmabench-send: ",
                                                      "OpenSSH_",
                                                      "Authenticated to ",
                                                      "Transferred: ",
                                                      "Bytes per second",
                                                      "stdio forwarding",
                                                      "Connection closed by UNKNOWN",
                                                      "Killed by signal 1."};
  return line.empty() ||
         std::ranges::any_of(starts, [&](std::string_view start) { return line.starts_with(start); });
}

}  // namespace

void SshLog::append(std::string_view text) {
  constexpr size_t most_kept = 256 * kibibyte;
  text_ += text;
  // A long log loses its middle: the start shows the route that ssh took, and the end shows the outcome.
  if (text_.size() > most_kept) text_.erase(most_kept / 4, most_kept / 2);
}

std::optional<std::string> SshLog::agent_address() const {
  return between("rdmabench: serving on ", ';');
}

std::optional<std::string> SshLog::dialled_address() const {
  // The address is in the last line like "Connecting to node1 [10.0.0.1] port 22."
  return has(starts_proxy) ? std::nullopt : between("[", ']', text_.rfind("debug1: Connecting to "));
}

bool SshLog::was_dropped() const {
  // When a proxy gives up, the ssh behind it sees a hang-up too.
  constexpr std::array<std::string_view, 6> lasting = {
      "open failed: ",          next_hop_failed_in_master,      "ssh: connect to host ",
      "ssh: Could not resolve", "Host key verification failed", "Permission denied ("};
  return has(no_introduction) && !has(logged_in) &&
         std::ranges::none_of(lasting, [&](std::string_view phrase) { return has(phrase); });
}

bool SshLog::has_passed_proxies() const {
  // An ssh in a ProxyCommand does not inherit -v, so it shows only a request that failed.
  const size_t asked = std::max(count(asks_for_next_hop), count(next_hop_failed));
  return has(starts_proxy) && asked + count(next_hop_failed_in_master) >= count(starts_proxy);
}

bool SshLog::blames_the_host(bool has_ended) const {
  if (!has(starts_proxy) || has(logged_in)) return true;
  if (has("administratively prohibited") || has("Network is unreachable")) return false;
  const bool host_has_refused = has_ended && !has(no_introduction) && !has("during banner exchange");
  return host_has_refused || has_passed_proxies();
}

bool SshLog::lacks_program(int status) const {
  // POSIX shells have statuses for this. csh, and a loader that misses a symbol version, exit with 1.
  constexpr std::array<std::string_view, 4> phrases = {": Command not found.", ": Permission denied.",
                                                       ": Exec format error.", "' not found (required by "};
  return status == 126 || status == 127 ||
         (status == 1 && std::ranges::any_of(phrases, [&](std::string_view phrase) { return has(phrase); }));
}

bool SshLog::script_has_begun() const {
  return has("rdmabench-send: begun");
}

std::optional<size_t> SshLog::wanted_input() const {
  constexpr std::string_view wants = "rdmabench-send: wants ";
  return to_unsigned(between(wants, ';', text_.rfind(wants)).value_or(""));
}

std::optional<std::string> SshLog::script_failure() const {
  return between("rdmabench-send: failed: ", '\n');
}

std::string SshLog::last_words() const {
  constexpr size_t longest = 300;
  std::string last;
  for (const std::string& whole : split(text_, '\n')) {
    const std::string_view line = trim(whole);
    const bool follows_from_last = !last.empty() && line.find(no_introduction) != std::string_view::npos;
    if (!is_ssh_chatter(line) && !follows_from_last) last = line.substr(0, longest);
  }
  return last.empty() ? "it said nothing" : last;
}

size_t SshLog::count(std::string_view phrase) const {
  size_t found = 0;
  for (size_t at = text_.find(phrase); at != std::string::npos; at = text_.find(phrase, at + 1)) ++found;
  return found;
}

std::optional<std::string> SshLog::between(std::string_view before, char after, size_t from) const {
  const size_t start = text_.find(before, from);
  const size_t end = text_.find(after, start);
  if (end == std::string::npos) return std::nullopt;
  return text_.substr(start + before.size(), end - start - before.size());
}

}  // namespace rdmabench
