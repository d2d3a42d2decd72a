#include "harness/control/registry_client.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <thread>

#include "common/interrupt.hpp"
#include "harness/control/invitation.hpp"
#include "harness/control/registry_backend.hpp"
#include "harness/control/registry_claim.hpp"
#include "harness/control/registry_keys.hpp"
#include "harness/control/registry_stats.hpp"
#include "harness/control/session.hpp"
#include "harness/control/wire.hpp"

namespace rdmabench {
namespace {

using Phase = Greeting::Phase;

constexpr Duration poll_interval = std::chrono::milliseconds(20);

// One client's claims on its agents. The destructor withdraws them if the run never started.
class Claims {
 public:
  Claims(Registry& registry, Invitation& invitation) : registry_(registry), invitation_(invitation) {}
  Claims(const Claims&) = delete;
  Claims& operator=(const Claims&) = delete;

  ~Claims() {
    try {
      for (const auto& [rank, claim] : claims_) {
        if (read_own(claim.key)) registry_.remove(claim.key);
      }
    } catch (const RegistryDown&) {  // NOLINT(bugprone-empty-catch): they expire anyway
    }
  }

  // Makes or renews the claim, and says whether the agent has welcomed it. Throws UsageError.
  bool reserve(int rank) {
    const std::string& name = invitation_.rank_list().names[rank];
    const auto advertised = registry_.get(agent_key(name));
    if (!advertised) {
      invitation_.keep_waiting_for(
          rank, "it is not in " + registry_.describe(),
          fmt::format("start `rdmabench serve --name {}` with the same --registry", printable(name)));
      return false;
    }
    const std::string key = claim_key(incarnation_in(advertised->value));
    Claim& claim = claims_[rank];
    if (claim.key != key) claim = {key, deadline_in(time_to_answer)};

    const auto own = read_own(key);
    if (!own) {
      registry_.add(key, signer(rank).sign(invitation_.hello(rank)), lease);
    } else {
      const bool is_answered = own->greeting.phase != Phase::hello;
      if (is_answered) check_welcome(rank, *own);
      renew(claim, own->item);
      if (is_answered) return true;
    }
    if (has_passed(claim.answer_due)) {
      invitation_.keep_waiting_for(rank, "it is busy with another run, or was killed",
                                   "try again when that run is over, or restart the agent");
    }
    return false;
  }

  // Throws UsageError.
  void start(int rank) {
    const std::string key = claims_.at(rank).key;
    const auto own = read_own(key);
    Greeting start = invitation_.hello(rank).in_phase(Phase::start);
    if (own) {
      check_welcome(rank, *own);
      start.nonce = own->greeting.nonce;
    }
    if (!own || !registry_.replace(key, own->item, signer(rank).sign(start), lease)) {
      throw UsageError(fmt::format("{} lost the claim on {} as the run began: run again",
                                   registry_.describe(), invitation_.rank_list().describe(rank)));
    }
    // From here on the agent removes the claim, so this client must not.
    claims_.erase(rank);
  }

 private:
  struct Claim {
    std::string key;
    Deadline answer_due;
    Deadline renewal_due;
  };

  struct OwnClaim {
    Registry::Item item;
    Greeting greeting;
  };

  ClaimSigner signer(int rank) const {
    return {invitation_.token(), invitation_.rank_list().names[rank], claims_.at(rank).key};
  }

  // A refusal needs no signature: whoever can write one can as well delete the claim.
  void check_welcome(int rank, const OwnClaim& own) const {
    if (own.greeting.reason == tokens_differ) invitation_.refuse_other_token(rank);
    invitation_.check_answer(rank, own.greeting, Phase::welcome);
    if (!signer(rank).is_genuine(own.item.value)) invitation_.refuse_other_token(rank);
  }

  std::optional<OwnClaim> read_own(const std::string& key) {
    auto item = registry_.get(key);
    if (!item) return std::nullopt;
    try {
      Greeting greeting = decode_greeting(item->value);
      if (greeting.run != invitation_.run()) return std::nullopt;
      return OwnClaim{std::move(*item), std::move(greeting)};
    } catch (const Malformed&) {
      return std::nullopt;
    }
  }

  void renew(Claim& claim, const Registry::Item& seen) {
    if (has_passed(claim.renewal_due) && registry_.replace(claim.key, seen, seen.value, lease)) {
      claim.renewal_due = deadline_in(lease_renewal);
    }
  }

  Registry& registry_;
  Invitation& invitation_;
  std::map<int, Claim> claims_;
};

}  // namespace

std::unique_ptr<Rendezvous> meet_through_registry(const Address& registry,
                                                  const std::vector<std::string>& names,
                                                  const MeetOptions& options) {
  if (std::ranges::any_of(names, &std::string::empty)) {
    throw UsageError("an agent's name is empty: give --peer the names that were given to `serve --name`");
  }
  Invitation invitation(names, options);
  const RankList& rank_list = invitation.rank_list();
  const int64_t connections = connections_of_rank * rank_list.ranks();
  check_connection_limit(registry, connections, 1);
  Registry connection(registry, rank_list.timeout);
  Claims claims(connection, invitation);

  const auto is_settled = [&](int rank) {
    try {
      return claims.reserve(rank);
    } catch (const RegistryDown&) {
      throw;
    } catch (const UsageError& error) {
      // The agent may be missing only because the registry turned it away.
      check_connection_limit(registry, connections, connections_of_rank);
      invitation.do_without(rank, error.what());
      return true;
    }
  };
  while (!std::ranges::all_of(invitation.reservation_order(), is_settled)) {
    std::this_thread::sleep_for(poll_interval);
    check_interrupt();
  }
  // This rank's backend has yet to connect. A waiting agent closes one connection as it opens its backend's.
  check_connection_limit(registry, connections, 1 + connections_of_rank * std::ssize(rank_list.absent));
  create_inboxes(connection, invitation.run(), rank_list);
  // The session starts before the agents do, so that if one cannot be started, those already running are
  // told.
  auto session =
      start_session(rank_list, make_registry_backend(registry, invitation.run(), rank_list, options.token));
  for (const int rank : invitation.reservation_order()) claims.start(rank);
  return session;
}

}  // namespace rdmabench
