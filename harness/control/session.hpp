#pragma once

#include <memory>

#include "harness/control/backend.hpp"
#include "harness/control/rendezvous.hpp"

namespace rdmabench {

// Makes one rank's Rendezvous over any backend. Its control thread starts at once.
std::unique_ptr<Rendezvous> start_session(RankList rank_list, std::unique_ptr<Backend> backend);

}  // namespace rdmabench
