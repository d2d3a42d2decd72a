#pragma once

#include <string>
#include <vector>

#include "harness/transport/operation.hpp"

namespace rdmabench::stand_in {

// One of perftest's programs.
struct Program {
  std::string name;  // "ib_write_bw"
  Op op;             // without immediate data; fetch-add for the atomics
  bool is_latency;
  unsigned bit;  // among perftest::Programs
};

const std::vector<Program>& all_programs();

// The one that a file of this name stands for, with any folder before it and any suffix; null if none.
const Program* program_named(const std::string& path);

// As -c names them.
std::vector<std::string> transports_with(Op op);

// Lists only what works in that program.
std::string help_of(const Program& program);

}  // namespace rdmabench::stand_in
