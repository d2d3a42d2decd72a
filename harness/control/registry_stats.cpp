#include "harness/control/registry_stats.hpp"

#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <map>

#include "common/text.hpp"
#include "harness/control/registry.hpp"
#include "harness/control/sockets.hpp"

namespace rdmabench {
namespace {

constexpr Duration longest_answer = std::chrono::seconds(2);
constexpr size_t longest_listing = 16 * mebibyte;
constexpr std::string_view more_connections = "start memcached with a larger -c, or meet over TCP";

// Sends a command, and returns as much of the answer as arrives in time.
std::string ask_registry(const Descriptor& socket, std::string_view request) {
  std::string answer;
  if (!socket) return answer;
  // A send error is ignored, because a server that has closed the connection may still have said why.
  send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL);
  for (const Deadline deadline = deadline_in(longest_answer); !answer.ends_with("END\r\n");) {
    wait_for(socket.get(), POLLIN, 50);
    std::array<char, 16 * kibibyte> bytes;
    const ssize_t count = recv(socket.get(), bytes.data(), bytes.size(), 0);
    if (count > 0) answer.append(bytes.data(), count);
    const bool is_closed = count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
    if (is_closed || has_passed(deadline) || answer.size() >= longest_listing ||
        answer.find("ERROR") != std::string::npos)
      break;
  }
  return answer;
}

// Parses lines like "STAT max_connections 1024". The map is empty unless the answer is complete.
std::map<std::string, std::string> stats_in(const std::string& answer) {
  std::map<std::string, std::string> stats;
  if (!answer.ends_with("END\r\n")) return stats;
  for (const std::string& line : split(answer, '\n')) {
    const auto words = split(trim(line), ' ');
    if (words.size() == 3) stats[words[1]] = words[2];
  }
  return stats;
}

int64_t count_in(std::string_view text) {
  return static_cast<int64_t>(std::min<uint64_t>(to_unsigned(text).value_or(0), uint64_t{1} << 48));
}

// The descriptor is empty if the registry cannot be reached.
Descriptor call_registry(const Address& registry) {
  try {
    int ignored = 0;
    for (const SocketAddress& address : resolve(registry)) {
      if (Descriptor socket = connect_to(address, deadline_in(longest_answer), ignored)) return socket;
    }
  } catch (const UsageError&) {  // NOLINT(bugprone-empty-catch): the run's own connection reports it
  }
  return {};
}

}  // namespace

std::optional<int64_t> lowest_server_socket(const Descriptor& socket) {
  // The lines are like "STAT 26:addr tcp:10.0.0.2:40312".
  std::optional<int64_t> lowest;
  for (const auto& [name, value] : stats_in(ask_registry(socket, "stats conns\r\n"))) {
    if (name.ends_with(":addr"))
      lowest = std::min(lowest.value_or(INT64_MAX), count_in(name.substr(0, name.find(':'))));
  }
  return lowest;
}

std::optional<ConnectionUse> connection_use(const Address& registry) {
  const Descriptor socket = call_registry(registry);
  const std::string answer = ask_registry(socket, "stats\r\n");
  if (answer.starts_with("ERROR Too many open connections")) return ConnectionUse{.is_full = true};
  auto stats = stats_in(answer);
  ConnectionUse use{
      .limit = count_in(stats["max_connections"]),
      .clients = count_in(stats["curr_connections"]),
      .refusals = count_in(stats["rejected_connections"]) + count_in(stats["listen_disabled_num"])};
  if (use.limit == 0) return std::nullopt;
  // memcached applies its limit to descriptor numbers. Its threads' descriptors lie below the first
  // listener's, and it keeps the last one back.
  if (const auto lowest = lowest_server_socket(socket)) use.own_files = *lowest + 2;
  return use;
}

void check_connection_limit(const Address& registry, int64_t in_all, int64_t still_to_open) {
  const auto use = connection_use(registry);
  if (!use) return;
  if (use->is_full)
    throw RegistryDown(
        fmt::format("this run needs {} connections, but {}", in_all, out_of_connections(registry)));
  const int64_t for_clients = use->limit - use->own_files;
  if (in_all <= for_clients && still_to_open <= for_clients - use->clients) return;
  throw RegistryDown(fmt::format(
      "this run needs {} connections to the registry {}, whose limit of {} leaves {} for clients, with {} in "
      "use: {}",
      in_all, registry.text(), use->limit, for_clients, use->clients, more_connections));
}

std::string out_of_connections(const Address& registry) {
  return fmt::format("the registry {} has reached its limit of connections: {}", registry.text(),
                     more_connections);
}

}  // namespace rdmabench
