#pragma once

#include "harness/plan/kernel_type.hpp"

namespace rdmabench::atomics {

// The sequencer runs it too.
extern const RegisteredKernel kernel;

}  // namespace rdmabench::atomics
