// Slurm tells each rank its number and the hosts, but nothing of the others' ports. So each follower becomes
// an agent for this one run and calls rank 0 to say where it is; rank 0 then meets them as it would any
// agents.

#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <set>
#include <thread>

#include "common/error.hpp"
#include "common/host_list.hpp"
#include "common/interrupt.hpp"
#include "common/text.hpp"
#include "harness/control/connection.hpp"
#include "harness/control/launch/launcher.hpp"
#include "harness/control/launch/parent_watch.hpp"
#include "harness/control/registry_backend.hpp"
#include "harness/control/registry_keys.hpp"
#include "harness/control/registry_stats.hpp"
#include "harness/control/sockets.hpp"
#include "harness/control/wire.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;

std::string slurm_variable(const char* name) {
  const char* text = std::getenv(name);
  if (text == nullptr)
    throw UsageError(fmt::format("{} is not set; start this with srun, or give --launcher none", name));
  return text;
}

std::string optional_slurm_variable(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? "" : text;
}

struct SlurmStep {
  std::string id = slurm_variable("SLURM_JOB_ID") + '.' + slurm_variable("SLURM_STEP_ID");
  // Slurm sorts this list, so its order says nothing about the layout of the ranks.
  std::vector<std::string> hosts = expand_host_list(slurm_variable("SLURM_STEP_NODELIST"));
  std::string own_node = find_own_node();

  // In a heterogeneous job SLURM_NODEID is no index into the list, so the name comes first.
  std::string find_own_node() const {
    if (const char* name = std::getenv("SLURMD_NODENAME")) return name;
    const size_t index = number_in_environment("SLURM_NODEID").value_or(0);
    return index < hosts.size() ? hosts[index] : slurm_variable("SLURMD_NODENAME");
  }

  std::string name_in_registry(int rank) const { return fmt::format("slurm-{}-{}", id, rank); }

  // Where rank 0 listens. The default port is below the kernel's ephemeral range, and differs between job
  // steps that are likely to share a host.
  Address leader(const LaunchOptions& options) const {
    uint32_t hash = 0;
    for (const unsigned char letter : id) hash = hash * 131 + letter;
    return parse_address(options.leader.value_or(hosts.size() == 1 ? "127.0.0.1" : hosts.front()),
                         static_cast<int>(20'000 + hash % 10'000));
  }

  // A requeued job has the same id, and must not find the calls of its earlier start.
  std::string key_of_call(int rank) const {
    return roll_key(name_in_registry(rank) + '-' + optional_slurm_variable("SLURM_RESTART_COUNT"));
  }

  // What a follower tells rank 0: "STEP RANK NODE PORT RANKS", where RANKS lists all the ranks on that node.
  std::string call(int rank, int port) const {
    return fmt::format("{} {} {} {} {}", id, rank, own_node, port, optional_slurm_variable("SLURM_GTIDS"));
  }
};

// Records which ranks have called rank 0, and the node of each rank. A call is not authenticated: the caller
// must prove that it has the token later, when rank 0 meets it as an agent.
class Roll {
 public:
  Roll(const SlurmStep& step, int ranks) : step_(step), nodes_(ranks), has_called_(ranks) {
    note(step.call(0, 0));
  }

  int ranks() const { return static_cast<int>(nodes_.size()); }
  bool has_called(int rank) const { return has_called_[rank]; }
  bool is_complete() const { return std::ranges::count(has_called_, false) == 0; }

  // The caller's rank and port, if the call is a new one of this step.
  std::optional<std::pair<int, int>> note(const std::string& call) {
    const auto words = split(call, ' ');
    if (words.size() < 4 || words[0] != step_.id) return std::nullopt;
    const uint64_t rank = to_unsigned(words[1]).value_or(nodes_.size());
    if (rank >= nodes_.size() || has_called_[rank]) return std::nullopt;
    has_called_[rank] = true;
    if (std::ranges::count(step_.hosts, words[2]) > 0) {
      nodes_[rank] = words[2];
      for (const std::string& word : split(words.size() > 4 ? words[4] : "", ',')) {
        const uint64_t neighbour = to_unsigned(word).value_or(nodes_.size());
        if (neighbour < nodes_.size() && !has_called_[neighbour]) nodes_[neighbour] = words[2];
      }
    }
    return std::pair(static_cast<int>(rank), static_cast<uint16_t>(to_unsigned(words[3]).value_or(0)));
  }

  // Gives `meet` each rank's node, and the causes for those that did not call. Throws UsageError if the run
  // cannot do without them.
  void close(MeetOptions& meet, const std::string& remedy) const {
    const std::set<std::string> heard(nodes_.begin(), nodes_.end());
    std::vector<std::string> silent = step_.hosts;
    std::erase_if(silent, [&](const std::string& node) { return heard.contains(node); });
    const auto cause = [&](const std::string& what) {
      return fmt::format(
          "{} within {}: see its output, and {}. In a shell that srun started, give --launcher none", what,
          format_duration(meet.wait_for_agents), remedy);
    };
    // If no other node has called, the fault is more likely at rank 0 than at all of them.
    if (!is_complete() && !silent.empty() && silent.size() + 1 == step_.hosts.size())
      throw UsageError(cause(fmt::format("no node but {} called rank 0", step_.own_node)));
    // Every silent node has a rank, but nothing says which. So the ranks without a node are assigned to the
    // silent nodes in order.
    const size_t unplaced = std::ranges::count(nodes_, "");
    size_t dealt = 0;
    for (int rank = 1; rank < ranks(); ++rank) {
      const bool is_dealt = nodes_[rank].empty() && !silent.empty();
      std::string node = is_dealt ? silent[dealt++ * silent.size() / unplaced] : nodes_[rank];
      if (node.empty()) node = "unknown";
      meet.hosts[rank] = node;
      if (has_called_[rank]) continue;
      meet.absent[rank] = cause(is_dealt ? fmt::format("no rank on {} called rank 0", node)
                                         : fmt::format("rank {} ({}) did not call rank 0", rank, node));
      if (!meet.outlives_ranks) throw UsageError(meet.absent[rank]);
    }
  }

 private:
  const SlurmStep& step_;
  std::vector<std::string> nodes_;  // empty while unknown
  std::vector<bool> has_called_;
};

class TcpRollCall {
 public:
  TcpRollCall(const SlurmStep& step, int ranks, const Address& own)
      : roll_(step, ranks), listener_(listen_at(own, step.hosts.size() == 1)), agents_(ranks - 1) {}

  // Waits for the followers' calls, and returns their addresses.
  std::vector<std::string> take(MeetOptions& meet) {
    for (const Deadline deadline = deadline_in(meet.wait_for_agents);
         !roll_.is_complete() && !has_passed(deadline); check_interrupt()) {
      SocketAddress from;
      while (Descriptor socket = accept_from(listener_, from))
        callers_.push_back({Connection(std::move(socket)), from.numeric().host});
      callers_.remove_if([&](Caller& caller) { return hear(caller); });
      std::vector<pollfd> requests = {{.fd = listener_.get(), .events = POLLIN}};
      for (const Caller& caller : callers_) requests.push_back(caller.connection.poll_request());
      if (!roll_.is_complete()) poll_until(requests, deadline_in(100ms));
    }
    roll_.close(
        meet,
        fmt::format("check that it can reach port {} of rank 0, whose address --leader HOST[:PORT] gives",
                    local_address(listener_).port));
    for (const auto& [rank, cause] : meet.absent) agents_[rank - 1] = meet.hosts[rank];
    return agents_;
  }

 private:
  struct Caller {
    Connection connection;
    std::string host;
  };

  static Descriptor listen_at(const Address& own, bool only_there) {
    try {
      return listen_on(only_there ? std::optional(own.host) : std::nullopt, own.port);
    } catch (const UsageError&) {
      throw UsageError(fmt::format(
          "rank 0 cannot listen for the others on {}; give another address with --leader HOST:PORT",
          own.text()));
    }
  }

  // Reads from a caller. Returns true once nothing more is expected from it.
  bool hear(Caller& caller) {
    constexpr size_t longest_call = 16 * kibibyte;
    caller.connection.read();
    try {
      const auto call = caller.connection.next_frame(longest_call);
      if (!call) return !caller.connection.is_open();
      if (const auto noted = roll_.note(*call)) {
        agents_[noted->first - 1] = Address{caller.host, noted->second}.text();
        answered_.push_back(std::move(caller.connection));
      }
    } catch (const Malformed&) {  // NOLINT(bugprone-empty-catch): no rank of ours
    }
    return true;
  }

  Roll roll_;
  Descriptor listener_;
  std::vector<std::string> agents_;
  std::list<Caller> callers_;
  std::vector<Connection> answered_;  // their closing tells the followers that rank 0 has given up
};

// Returns the followers' names in the registry.
std::vector<std::string> call_roll_in_registry(const SlurmStep& step, int ranks, MeetOptions& meet) {
  const Address address = parse_address(*meet.registry, default_registry_port);
  check_connection_limit(address, connections_of_rank * ranks, 1);
  Registry registry(address, meet.timeout);
  Roll roll(step, ranks);
  for (const Deadline deadline = deadline_in(meet.wait_for_agents);
       !roll.is_complete() && !has_passed(deadline); check_interrupt()) {
    std::this_thread::sleep_for(50ms);
    for (int rank = 1; rank < ranks; ++rank) {
      const auto call = roll.has_called(rank) ? std::nullopt : registry.get(step.key_of_call(rank));
      if (call && roll.note(call->value)) registry.remove(step.key_of_call(rank));
    }
  }
  // A rank may be missing only because the registry turned it away.
  if (!roll.is_complete()) check_connection_limit(address, connections_of_rank * ranks, connections_of_rank);
  roll.close(meet, "check that it can reach " + registry.describe());
  std::vector<std::string> names;
  for (int rank = 1; rank < ranks; ++rank) names.push_back(step.name_in_registry(rank));
  return names;
}

std::vector<SocketAddress> find_slurm_leader(const Address& leader) {
  try {
    return resolve(leader);
  } catch (const UsageError&) {
    throw UsageError(fmt::format(
        "cannot find rank 0's host '{}', and a Slurm node's name need not be a host's: give its name or "
        "address with --leader HOST[:PORT]",
        leader.host));
  }
}

Descriptor call_slurm_leader(const Address& leader, Duration patience) {
  int error_number = 0;
  const std::vector<SocketAddress> choices = find_slurm_leader(leader);
  for (const Deadline deadline = deadline_in(patience); !has_passed(deadline);
       std::this_thread::sleep_for(100ms)) {
    for (const SocketAddress& choice : choices) {
      check_interrupt();
      if (Descriptor socket = connect_to(choice, deadline_in(3s), error_number)) return socket;
    }
  }
  throw UsageError(fmt::format(
      "cannot reach rank 0 at {} ({}): see its output, or give its address with --leader HOST[:PORT]",
      leader.text(), error_text(error_number)));
}

std::unique_ptr<Rendezvous> await_slurm_leader(Listener& listener, int line, const Launched& launched,
                                               const MeetOptions& meet) {
  // The grace period lets a `start` greeting that is already on its way arrive.
  const ParentWatch parent_watch(line, deadline_in(2 * meet.wait_for_agents + launched.ranks * 100ms), 2s);
  if (auto rendezvous = listener.wait_for_run()) return rendezvous;
  throw RunEnded("rank 0 did not start the run: see its output");
}

std::unique_ptr<Rendezvous> follow_in_slurm(const SlurmStep& step, const Launched& launched,
                                            const LaunchOptions& options) {
  const MeetOptions& meet = options.meet;
  if (meet.registry) {
    const auto listener =
        open_registry_listener(*meet.registry, step.name_in_registry(launched.rank), meet.token, meet.notice);
    Registry(parse_address(*meet.registry, default_registry_port), meet.timeout)
        .set(step.key_of_call(launched.rank), step.call(launched.rank, 0), 2 * meet.wait_for_agents + 1s);
    return await_slurm_leader(*listener, -1, launched, meet);
  }
  Descriptor socket = call_slurm_leader(step.leader(options), meet.wait_for_agents);
  const int line = socket.get();
  const auto listener = open_tcp_listener(local_address(socket).host, 0, meet.token, meet.notice);
  Connection call(std::move(socket));
  call.send(step.call(launched.rank, parse_address(listener->describe(), 0).port));
  return await_slurm_leader(*listener, line, launched, meet);
}

}  // namespace

std::unique_ptr<Rendezvous> meet_through_slurm(const Launched& launched, const LaunchOptions& options) {
  const SlurmStep step;
  if (launched.rank != 0) return follow_in_slurm(step, launched, options);
  MeetOptions meet = options.meet;
  if (meet.registry) {
    const std::vector<std::string> names = call_roll_in_registry(step, launched.ranks, meet);
    return meet_agents(names, meet);
  }
  if (!options.leader && step.hosts.size() > 1 && step.own_node != step.hosts.front()) {
    throw UsageError(fmt::format(
        "rank 0 is on {0}, but the others look for it on the step's first node, {1}; give --leader {0}",
        printable(step.own_node), printable(step.hosts.front())));
  }
  TcpRollCall roll_call(step, launched.ranks, step.leader(options));
  const std::vector<std::string> agents = roll_call.take(meet);
  return meet_agents(agents, meet);
}

}  // namespace rdmabench
