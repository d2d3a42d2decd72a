#include <fmt/format.h>

#include <thread>

#include "common/interrupt.hpp"
#include "harness/control/advertiser.hpp"
#include "harness/control/greeting.hpp"
#include "harness/control/meet.hpp"
#include "harness/control/registry_backend.hpp"
#include "harness/control/registry_claim.hpp"
#include "harness/control/registry_keys.hpp"
#include "harness/control/session.hpp"
#include "harness/control/wire.hpp"

namespace rdmabench {
namespace {

using Phase = Greeting::Phase;

constexpr Duration idle_pause = std::chrono::milliseconds(100);
constexpr Duration pause_once_claimed = std::chrono::milliseconds(10);

// The agent keeps no state but its claim in the registry. When a client gives up or dies, the claim is
// deleted or expires, and the agent is free again.
class RegistryListener final : public Listener {
 public:
  RegistryListener(Address address, std::string name, Token token, Notice notice)
      : address_(std::move(address)),
        name_(std::move(name)),
        token_(std::move(token)),
        notice_(std::move(notice)),
        advertiser_(address_, name_),
        claim_key_(claim_key(advertiser_.incarnation())),
        signer_(token_, name_, claim_key_) {}

  std::string describe() const override {
    return fmt::format("'{}' in the registry {}", printable(name_), address_.text());
  }

  std::unique_ptr<Rendezvous> wait_for_run() override {
    // Each wait opens a new connection, because the registry may have been restarted during the last run.
    std::optional<Registry> registry;
    bool is_down = false;
    while (!interrupted()) {
      advertiser_.check();
      Duration pause = idle_pause;
      try {
        if (!registry) registry.emplace(address_, idle_registry_timeout);
        const auto claim = registry->get(claim_key_);
        if (std::exchange(is_down, false)) tell(registry->describe() + " is back");
        if (claim) {
          if (const auto start = answer(*registry, *claim)) {
            // This connection is closed first, because the registry may have no room for it beside the run's.
            registry.reset();
            return start_session(start->rank_list,
                                 make_registry_backend(address_, start->run, start->rank_list, token_));
          }
          pause = pause_once_claimed;
        }
      } catch (const RegistryDown& error) {
        registry.reset();
        if (!std::exchange(is_down, true)) tell(fmt::format("{}; waiting for it", error.what()));
      }
      std::this_thread::sleep_for(pause);
    }
    return nullptr;
  }

 private:
  // Answers the greeting in the claim. Returns the greeting if it starts a run.
  std::optional<Greeting> answer(Registry& registry, const Registry::Item& claim) {
    try {
      Greeting greeting = decode_greeting(claim.value);
      if (greeting.phase == Phase::hello) {
        answer_hello(registry, claim, greeting);
      } else if (greeting.phase == Phase::start) {
        // A nonce is valid once, so replaying an earlier `start` begins no run.
        if (!signer_.is_genuine(claim.value) || !nonce_ || greeting.nonce != *nonce_) throw Forged();
        if (answer_to(greeting, token_).phase != Phase::welcome) throw Malformed("a start without a welcome");
        nonce_.reset();
        registry.remove(claim_key_);
        return greeting;
      }
    } catch (const Forged&) {
      registry.remove(claim_key_);
      tell("turned away a caller: its start does not prove the token");
    } catch (const Malformed&) {
      registry.remove(claim_key_);
      tell("turned away a caller: it is not an rdmabench client");
    }
    return std::nullopt;
  }

  void answer_hello(Registry& registry, const Registry::Item& claim, const Greeting& hello) {
    Greeting reply = answer_to(hello, token_);
    if (reply.phase == Phase::welcome && !signer_.is_genuine(claim.value))
      reply = refusal_of(hello, tokens_differ);
    if (reply.phase == Phase::welcome) {
      if (registry.replace(claim_key_, claim, signer_.sign(reply), lease)) nonce_ = reply.nonce;
    } else if (registry.replace(claim_key_, claim, encode_greeting(reply), lease)) {
      tell("turned away a client: " + reply.reason);
    }
  }

  void tell(const std::string& text) const {
    if (notice_) notice_(text);
  }

  const Address address_;
  const std::string name_;
  const Token token_;
  const Notice notice_;
  Advertiser advertiser_;
  const std::string claim_key_;
  const ClaimSigner signer_;
  std::optional<std::string> nonce_;  // of the latest welcome
};

}  // namespace

std::unique_ptr<Listener> open_registry_listener(const std::string& registry, const std::string& name,
                                                 Token token, Notice notice) {
  if (name.empty()) throw UsageError("an agent in a registry needs a name: give it one with --name");
  return std::make_unique<RegistryListener>(parse_address(registry, default_registry_port), name,
                                            std::move(token), std::move(notice));
}

}  // namespace rdmabench
