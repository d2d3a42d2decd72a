#pragma once

#include <memory>

#include "harness/meet/backend.hpp"
#include "harness/meet/rendezvous.hpp"

namespace rdmabench {

// One rank's Rendezvous over any backend. Its control thread starts at once.
std::unique_ptr<Rendezvous> start_session(Roster roster, std::unique_ptr<Backend> backend);

}  // namespace rdmabench
