#pragma once

#include <vector>

#include "harness/plan/benchmark.hpp"

namespace rdmabench {

// WRITE, or else READ, or else SEND: the first that every port has. It is WRITE if they share none, so that
// the point is skipped with the reason.
Op best_bulk_op(const std::vector<Capabilities>& ports, const Transport& transport);

// These key axes default to that operation on the usual transport, and to `wanted` bytes or the largest power
// of two that the operation can carry.
KeyAxis bulk_op_axis();
KeyAxis bulk_size_axis(const std::string& wanted);

}  // namespace rdmabench
