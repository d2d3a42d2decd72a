#pragma once

#include <memory>

#include "harness/plan/kernel_type.hpp"

namespace rdmabench::mix {

// The closed loop keeps each send queue full, and the open one posts each request when it is due.
std::unique_ptr<Kernel> make_closed_loop(Worker& worker);
std::unique_ptr<Kernel> make_open_loop(Worker& worker);

}  // namespace rdmabench::mix
