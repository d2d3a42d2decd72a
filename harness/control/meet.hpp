#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/control/rendezvous.hpp"
#include "harness/control/token.hpp"

namespace rdmabench {

constexpr int default_agent_port = 18520;

using Notice = std::function<void(const std::string&)>;

struct MeetOptions {
  std::string launch_id;
  Duration timeout = std::chrono::seconds(10);
  Duration wait_for_agents = std::chrono::seconds(30);  // if not up yet, or busy with another run
  std::optional<std::string> registry;                  // memcached's HOST[:PORT]
  bool outlives_ranks = false;                          // go on without ranks that are lost or absent
  std::map<int, std::string> absent;                    // ranks not to look for, with the causes
  std::map<int, std::string> hosts;                     // by rank, where a launcher knows them
  Notice notice;                                        // "waiting for ..."
  Token token;                                          // the secret shared with the agents
  Purpose purpose = Purpose::measure;
  std::optional<std::string> source;  // the address of this host from which to call
};

// Makes all the ranks of a run in this process, rank 0 first. They talk through memory, or through the
// registry if one is given. Throws UsageError.
std::vector<std::unique_ptr<Rendezvous>> meet_locally(int ranks, const MeetOptions& options);

// Makes rank 0 of a run whose other ranks are these agents, in order. Each is a HOST[:PORT], or a name if a
// registry is given. Throws UsageError if an agent cannot be reserved.
std::unique_ptr<Rendezvous> meet_agents(const std::vector<std::string>& peers, const MeetOptions& options);

// Accepts runs for an agent, on a TCP port or under a name in the registry.
class Listener {
 public:
  virtual ~Listener() = default;

  // "0.0.0.0:18520", or "'b' in the registry 10.0.0.1:11211".
  virtual std::string describe() const = 0;

  // Waits for the next run and returns this agent's rank in it, or null once interrupted. Callers that are
  // not clients are turned away with a notice.
  virtual std::unique_ptr<Rendezvous> wait_for_run() = 0;
};

// Makes a listener stand in for perftest's server. It then takes only Purpose::perftest, and its wait throws
// RunEnded when the client that it waits for has come and cannot be served.
struct StandIn {
  std::function<void()> while_waiting;  // may throw too
};

// What a stand-in says when the other end is perftest itself.
constexpr const char* perftest_is_no_peer =
    "is perftest itself, which rdmabench cannot talk to: put the same folder first on PATH at both ends";

// Both functions throw UsageError. Without an address the agent listens on all, IPv4 and IPv6, and port 0
// means any free port. A client that reserves the agent and does not start within `longest_hold` loses it.
std::unique_ptr<Listener> open_tcp_listener(const std::optional<std::string>& address, int port, Token token,
                                            Notice notice, Duration longest_hold = std::chrono::hours(24),
                                            std::optional<StandIn> stand_in = std::nullopt);
std::unique_ptr<Listener> open_registry_listener(const std::string& registry, const std::string& name,
                                                 Token token, Notice notice);

}  // namespace rdmabench
