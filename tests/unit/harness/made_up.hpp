#pragma once

#include <map>
#include <string>

#include "harness/plan/resolver.hpp"
#include "harness/verbs/gid.hpp"
#include "tests/ample_port.hpp"

namespace rdmabench {

inline Gid gid(int index, const std::string& address, const std::string& type,
               const std::string& netdev = "") {
  return {.index = index, .bytes = parse_address(address).value(), .type = type, .netdev = netdev};
}

// The first point of the benchmark, on a device that has plenty of everything.
inline Params params_of(const std::string& benchmark, const std::map<std::string, std::string>& sweeps) {
  return resolve(
      make_plan(find_benchmark(benchmark), {.cpu_nodes = {0}, .memory_nodes = {0}, .sweeps = sweeps}).front(),
      {}, {ample_port()});
}

}  // namespace rdmabench
