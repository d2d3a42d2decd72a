#pragma once

#include <memory>
#include <vector>

#include "harness/control/backend.hpp"

namespace rdmabench {

// One for each rank of a run within this process.
std::vector<std::unique_ptr<Backend>> make_memory_backends(int ranks);

}  // namespace rdmabench
