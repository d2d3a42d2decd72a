#pragma once

#include <string>

#include "harness/plan/benchmark.hpp"

namespace rdmabench {

constexpr const char* sweep_syntax =
    "An axis takes a value (4), a list (1,2,4), a doubling range (2..8M), a stepped range (0..256+16)\n"
    "or the name of another axis to follow (=postlist).\n";

// "-s,--size", or "--depth".
std::string flag_names(const AnyAxis& axis);

// What follows the flag in the help, such as "BYTES".
const char* placeholder_of(const AnyAxis& axis);

// The axis's own line of help, with its choices.
std::string help_of(const AnyAxis& axis);

// The benchmark's question, its default sweep and the other axes that it takes.
std::string describe_benchmark(const Benchmark& benchmark);

// The same in a part of a screen: the other axes are only named.
std::string outline_benchmark(const Benchmark& benchmark);

}  // namespace rdmabench
