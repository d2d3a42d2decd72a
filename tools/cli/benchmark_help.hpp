#pragma once

#include <string>

#include "harness/plan/benchmark.hpp"

namespace rdmabench {

// "-s,--size", or "--depth".
std::string flag_names(const AnyAxis& axis);

// What follows the flag in the help, such as "BYTES".
const char* placeholder_of(const AnyAxis& axis);

// The axis's own line of help, with its choices.
std::string help_of(const AnyAxis& axis);

// The benchmark's question, its default sweep and the other axes that it takes.
std::string describe_benchmark(const Benchmark& benchmark);

}  // namespace rdmabench
