// Slurm tells each rank its number and the hosts, but nothing of the others' ports. So each follower becomes
// an agent for this one run and calls rank 0 to say where it listens; rank 0 then meets them as it would any
// agents.

#include <fmt/format.h>

#include <list>
#include <thread>

#include "common/error.hpp"
#include "common/host_list.hpp"
#include "common/interrupt.hpp"
#include "common/text.hpp"
#include "harness/launch/launcher.hpp"
#include "harness/launch/lifeline.hpp"
#include "harness/meet/connection.hpp"
#include "harness/meet/sockets.hpp"
#include "harness/meet/wire.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;

std::string slurm_variable(const char* name) {
  const char* text = std::getenv(name);
  if (text == nullptr)
    throw UsageError(fmt::format("{} is not set; start this with srun, or give --launcher none", name));
  return text;
}

struct SlurmStep {
  std::string id = slurm_variable("SLURM_JOB_ID") + '.' + slurm_variable("SLURM_STEP_ID");
  std::vector<std::string> hosts = expand_host_list(slurm_variable("SLURM_STEP_NODELIST"));

  std::string name_in_registry(int rank) const { return fmt::format("slurm-{}-{}", id, rank); }

  // Below the ports that the kernel hands out, and different for steps that are likely to share a host.
  Address leader(const LaunchOptions& options) const {
    uint32_t hash = 0;
    for (const unsigned char letter : id) hash = hash * 131 + letter;
    return parse_address(options.leader.value_or(hosts.size() == 1 ? "127.0.0.1" : hosts.front()),
                         static_cast<int>(20'000 + hash % 10'000));
  }

  // From "2(x3),1".
  std::vector<int64_t> ranks_by_host() const {
    std::vector<int64_t> counts;
    const char* text = std::getenv("SLURM_STEP_TASKS_PER_NODE");
    for (const std::string& item : split(text == nullptr ? "" : text, ',')) {
      const auto parts = split(item.substr(0, item.find(')')), 'x');
      const uint64_t times = parts.size() == 2 ? to_unsigned(parts[1]).value_or(1) : 1;
      counts.insert(counts.end(), std::min(times, hosts.size()),
                    static_cast<int64_t>(to_unsigned(item.substr(0, item.find('('))).value_or(0)));
    }
    counts.resize(hosts.size());
    return counts;
  }
};

class RollCall {
 public:
  RollCall(const SlurmStep& step, int ranks, const Address& own)
      : step_(step),
        listener_(listen_at(own, step.hosts.size() == 1)),
        agents_(ranks - 1),
        uncalled_(step.ranks_by_host()) {
    --uncalled_.front();
  }

  // An address for each follower, or for one that never called its host, with the cause in `absent`.
  std::vector<std::string> take(MeetOptions& meet) {
    for (const Deadline deadline = deadline_in(meet.wait_for_agents);
         answered_.size() < agents_.size() && !has_passed(deadline); check_interrupt()) {
      SocketAddress from;
      while (Descriptor socket = accept_from(listener_, from))
        callers_.push_back({Connection(std::move(socket)), from.numeric().host});
      callers_.remove_if([&](Caller& caller) { return hear(caller); });
      std::vector<pollfd> requests = {{.fd = listener_.get(), .events = POLLIN}};
      for (const Caller& caller : callers_) requests.push_back(caller.connection.poll_request());
      if (answered_.size() < agents_.size()) poll_until(requests, deadline_in(100ms));
    }
    for (size_t index = 0, host = 0; index < agents_.size(); ++index) {
      if (!agents_[index].empty()) continue;
      while (host < uncalled_.size() && uncalled_[host]-- <= 0) ++host;
      agents_[index] = host < uncalled_.size() ? step_.hosts[host] : "unknown";
      const std::string& cause = meet.absent[static_cast<int>(index) + 1] = fmt::format(
          "rank {} ({}) did not call rank 0 within {}: see its output, and check that it can reach port {}. "
          "In a "
          "shell that srun started, give --launcher none",
          index + 1, agents_[index], format_duration(meet.wait_for_agents), local_address(listener_).port);
      if (!meet.outlives_ranks) throw UsageError(cause);
    }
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

  // True once there is no more to hear. A caller proves nothing here: it has to have the token when called
  // back.
  bool hear(Caller& caller) {
    constexpr size_t longest_call = 256;
    caller.connection.read();
    try {
      const auto call = caller.connection.next_frame(longest_call);
      if (!call) return !caller.connection.is_open();
      const auto words = split(*call, ' ');
      if (words.size() != 4 || words[0] != step_.id) return true;
      const uint64_t index = to_unsigned(words[1]).value_or(0) - 1;
      if (index >= agents_.size() || !agents_[index].empty()) return true;
      agents_[index] = Address{caller.host, static_cast<uint16_t>(to_unsigned(words[3]).value_or(0))}.text();
      if (const auto host = to_unsigned(words[2]); host && *host < uncalled_.size()) --uncalled_[*host];
      answered_.push_back(std::move(caller.connection));
    } catch (const Malformed&) {  // NOLINT(bugprone-empty-catch): no rank of ours
    }
    return true;
  }

  const SlurmStep& step_;
  Descriptor listener_;
  std::vector<std::string> agents_;
  std::vector<int64_t> uncalled_;  // by host
  std::list<Caller> callers_;
  std::vector<Connection> answered_;  // their closing tells the followers that rank 0 has given up
};

Descriptor call_slurm_leader(const Address& leader, Duration patience) {
  int error_number = 0;
  const std::vector<SocketAddress> choices = resolve(leader);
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

std::unique_ptr<Rendezvous> await_slurm_leader(Door& door, int line, const Launched& launched,
                                               const MeetOptions& meet) {
  // The grace is for a start that is on its way.
  const Lifeline lifeline(line, deadline_in(2 * meet.wait_for_agents + launched.ranks * 100ms), 2s);
  if (auto rendezvous = door.wait_for_run()) return rendezvous;
  throw RunEnded("rank 0 did not start the run: see its output");
}

std::unique_ptr<Rendezvous> follow_in_slurm(const SlurmStep& step, const Launched& launched,
                                            const LaunchOptions& options) {
  const MeetOptions& meet = options.meet;
  if (meet.registry) {
    const auto door =
        open_registry_door(*meet.registry, step.name_in_registry(launched.rank), meet.token, meet.notice);
    return await_slurm_leader(*door, -1, launched, meet);
  }
  Descriptor socket = call_slurm_leader(step.leader(options), meet.wait_for_agents);
  const int line = socket.get();
  const auto door = open_tcp_door(local_address(socket).host, 0, meet.token, meet.notice);
  Connection call(std::move(socket));
  call.send(fmt::format("{} {} {} {}", step.id, launched.rank,
                        number_in_environment("SLURM_NODEID").value_or(0),
                        parse_address(door->describe(), 0).port));
  return await_slurm_leader(*door, line, launched, meet);
}

}  // namespace

std::unique_ptr<Rendezvous> meet_through_slurm(const Launched& launched, const LaunchOptions& options) {
  const SlurmStep step;
  if (launched.rank != 0) return follow_in_slurm(step, launched, options);
  MeetOptions meet = options.meet;
  if (!meet.registry) {
    RollCall roll(step, launched.ranks, step.leader(options));
    const std::vector<std::string> agents = roll.take(meet);
    return meet_agents(agents, meet);
  }
  std::vector<std::string> names;
  for (int rank = 1; rank < launched.ranks; ++rank) names.push_back(step.name_in_registry(rank));
  return meet_agents(names, meet);
}

}  // namespace rdmabench
