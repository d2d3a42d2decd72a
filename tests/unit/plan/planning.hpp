#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/plan/plan.hpp"

namespace rdmabench {

using Sweeps = std::map<std::string, std::string>;

// On a host with two NUMA nodes, one of them without memory.
inline std::vector<Point> plan_of(const std::string& benchmark, const Sweeps& sweeps = {},
                                  int64_t max_inline = 828) {
  const Capabilities port{.max_qps = 131'072, .max_sges = 30, .link_bits_per_second = 100'000'000'000};
  const Surroundings here{{0, 1}, {0}, [=] { return max_inline; },
                          sweeps, 16,  [=] { return std::vector{port}; }};
  return make_plan(find_benchmark(benchmark), here);
}

}  // namespace rdmabench
