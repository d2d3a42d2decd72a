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
  Duration wait_for_agents = std::chrono::seconds(30);  // that are not up yet, or busy with another run
  std::optional<std::string> registry;                  // memcached's HOST[:PORT]
  bool outlives_ranks = false;                          // those that are lost, or cannot be had
  std::map<int, std::string> absent;                    // ranks not to look for, with the causes
  std::map<int, std::string> hosts;                     // by rank, where a launcher knows them
  Notice notice;                                        // "waiting for ..."
  Token token;                                          // the agents'
  bool is_copy = false;
};

// Every rank of a run in one process, in order: through memory, or through the registry if there is one.
// Throws UsageError.
std::vector<std::unique_ptr<Rendezvous>> meet_locally(int ranks, const MeetOptions& options);

// Rank 0 of a run whose other ranks are agents, in order: each a HOST[:PORT], or with a registry a name.
// Throws UsageError if one cannot be had.
std::unique_ptr<Rendezvous> meet_agents(const std::vector<std::string>& peers, const MeetOptions& options);

// Where an agent waits for runs.
class Listener {
 public:
  virtual ~Listener() = default;

  // "0.0.0.0:18520", or "'b' in the registry 10.0.0.1:11211".
  virtual std::string describe() const = 0;

  // This agent's rank in the next run; null once interrupted. Callers that are not clients are turned away
  // with a notice.
  virtual std::unique_ptr<Rendezvous> wait_for_run() = 0;
};

// These throw UsageError. Without an address it listens on all of them, IPv4 and IPv6; port 0 is any free
// one. A client that has reserved the agent and does not start within `longest_hold` loses it.
std::unique_ptr<Listener> open_tcp_listener(const std::optional<std::string>& address, int port, Token token,
                                            Notice notice, Duration longest_hold = std::chrono::hours(24));
std::unique_ptr<Listener> open_registry_listener(const std::string& registry, const std::string& name,
                                                 Token token, Notice notice);

}  // namespace rdmabench
