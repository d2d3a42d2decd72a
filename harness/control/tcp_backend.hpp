#pragma once

#include <map>
#include <memory>

#include "harness/control/backend.hpp"
#include "harness/control/connection.hpp"

namespace rdmabench {

// The connections form a star: the leader has one to every other rank and relays between them, and each
// follower has only the one to rank 0.
std::unique_ptr<Backend> make_tcp_backend(const RankList& rank_list, std::map<int, Connection> connections);

}  // namespace rdmabench
