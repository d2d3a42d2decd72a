#pragma once

#include <memory>
#include <vector>

#include "harness/control/backend.hpp"

namespace rdmabench {

// Makes a backend for each rank of a run whose ranks are all in this process.
std::vector<std::unique_ptr<Backend>> make_memory_backends(int ranks);

}  // namespace rdmabench
