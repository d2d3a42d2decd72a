#include "harness/control/meet.hpp"

#include <fmt/format.h>

#include "common/error.hpp"
#include "harness/control/invitation.hpp"
#include "harness/control/memory_backend.hpp"
#include "harness/control/registry_backend.hpp"
#include "harness/control/registry_client.hpp"
#include "harness/control/registry_stats.hpp"
#include "harness/control/session.hpp"
#include "harness/control/tcp_client.hpp"

namespace rdmabench {
namespace {

std::vector<std::unique_ptr<Backend>> make_local_backends(Roster roster, const MeetOptions& options) {
  if (!options.registry) return make_memory_backends(roster.ranks());
  const Address address = parse_address(*options.registry, default_registry_port);
  const std::string run = new_run_id(options);
  const int64_t connections = 1 + roster.ranks();
  check_connection_limit(address, connections, connections);
  Registry registry(address, roster.timeout);
  create_inboxes(registry, run, roster);
  const Token token = Token::random();
  std::vector<std::unique_ptr<Backend>> backends;
  for (; roster.rank < roster.ranks(); ++roster.rank)
    backends.push_back(make_registry_backend(address, run, roster, token));
  return backends;
}

}  // namespace

std::vector<std::unique_ptr<Rendezvous>> meet_locally(int ranks, const MeetOptions& options) {
  if (ranks < 1) throw UsageError(fmt::format("a run cannot have {} ranks: try --ranks 2", ranks));
  Roster roster{.names = std::vector<std::string>(ranks), .timeout = checked_timeout(options)};
  std::vector<std::unique_ptr<Rendezvous>> sessions;
  for (auto& backend : make_local_backends(roster, options)) {
    roster.outlives_ranks = options.outlives_ranks && roster.rank == 0;
    sessions.push_back(start_session(roster, std::move(backend)));
    ++roster.rank;
  }
  return sessions;
}

std::unique_ptr<Rendezvous> meet_agents(const std::vector<std::string>& peers, const MeetOptions& options) {
  if (!options.registry) return meet_over_tcp(peers, options);
  return meet_through_registry(parse_address(*options.registry, default_registry_port), peers, options);
}

}  // namespace rdmabench
