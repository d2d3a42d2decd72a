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

std::vector<std::unique_ptr<Backend>> make_local_backends(RankList rank_list, const MeetOptions& options) {
  if (!options.registry) return make_memory_backends(rank_list.ranks());
  const Address address = parse_address(*options.registry, default_registry_port);
  const std::string run = new_run_id(options);
  const int64_t connections = 1 + rank_list.ranks();
  check_connection_limit(address, connections, connections);
  Registry registry(address, rank_list.timeout);
  create_inboxes(registry, run, rank_list);
  const Token token = Token::random();
  std::vector<std::unique_ptr<Backend>> backends;
  for (; rank_list.rank < rank_list.ranks(); ++rank_list.rank)
    backends.push_back(make_registry_backend(address, run, rank_list, token));
  return backends;
}

}  // namespace

std::vector<std::unique_ptr<Rendezvous>> meet_locally(int ranks, const MeetOptions& options) {
  if (ranks < 1) throw UsageError(fmt::format("a run cannot have {} ranks: try --ranks 2", ranks));
  RankList rank_list{.names = std::vector<std::string>(ranks), .timeout = checked_timeout(options)};
  std::vector<std::unique_ptr<Rendezvous>> sessions;
  for (auto& backend : make_local_backends(rank_list, options)) {
    rank_list.outlives_ranks = options.outlives_ranks && rank_list.rank == 0;
    sessions.push_back(start_session(rank_list, std::move(backend)));
    ++rank_list.rank;
  }
  return sessions;
}

std::unique_ptr<Rendezvous> meet_agents(const std::vector<std::string>& peers, const MeetOptions& options) {
  if (!options.registry) return meet_over_tcp(peers, options);
  return meet_through_registry(parse_address(*options.registry, default_registry_port), peers, options);
}

}  // namespace rdmabench
