#pragma once

#include <map>
#include <memory>

#include "harness/control/backend.hpp"
#include "harness/control/connection.hpp"

namespace rdmabench {

// A star. The leader has a connection to every other rank and relays between them; they have one, to rank 0.
std::unique_ptr<Backend> make_tcp_backend(const RankList& rank_list, std::map<int, Connection> connections);

}  // namespace rdmabench
