#pragma once

// The hooks in KernelType that plan a mix or a sequence.

#include "harness/plan/resolver.hpp"

namespace rdmabench::mix {

void resolve(Resolver& resolver);
Remarks remarks(const Params& requested, const Workload& workload);
CheckRound plan_check(const Workload& workload, uint64_t messages, uint64_t most_bytes);

}  // namespace rdmabench::mix
