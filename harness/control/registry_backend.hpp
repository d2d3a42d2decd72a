#pragma once

#include <memory>
#include <string>

#include "harness/control/backend.hpp"
#include "harness/control/registry.hpp"
#include "harness/control/token.hpp"

namespace rdmabench {

// A backend holds one connection to memcached. A rank in a process of its own holds a second, for its
// advertisement or its claims.
constexpr int64_t connections_of_rank = 2;

// Makes every rank's inbox, which has to come before any rank starts. Throws RegistryDown.
void create_inboxes(Registry& registry, const std::string& run, const RankList& rank_list);

// Values are stored under their names, and each rank polls an inbox to which the others append. All of it is
// sealed with keys that come from the token and the run.
std::unique_ptr<Backend> make_registry_backend(const Address& address, const std::string& run,
                                               const RankList& rank_list, const Token& token);

}  // namespace rdmabench
