#pragma once

#include <rdmabench/kernel.hpp>

#include "harness/plan/benchmark.hpp"

namespace rdmabench {

// Adds the benchmark, its kernel and its axes. A file in benchmarks/ that needs only the public header
// defines one of these as a global. Throws UsageError.
struct RegisterKernelBenchmark {
  explicit RegisterKernelBenchmark(const extension::KernelBenchmark& own);
};

// Fills in the key axes and the defaults from those of a public header. Throws UsageError.
void take_axes(Benchmark& benchmark, const std::vector<extension::Axis>& sweep,
               const std::vector<extension::Axis>& defaults);

}  // namespace rdmabench
