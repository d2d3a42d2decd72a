#pragma once

#include <map>
#include <string>

#include "harness/plan/resolve.hpp"
#include "harness/verbs/gid.hpp"

namespace rdmabench {

inline Gid gid(int index, const std::string& address, const std::string& type,
               const std::string& netdev = "") {
  return {.index = index, .bytes = parse_address(address).value(), .type = type, .netdev = netdev};
}

// The first point of the benchmark, on a device that has plenty of everything.
inline Params params_of(const std::string& benchmark, const std::map<std::string, std::string>& sweeps) {
  constexpr int64_t plenty = 1 << 20;
  const Capabilities device{.name = "nic0",
                            .protocol = "infiniband",
                            .max_inline = {{"rc", 256}, {"uc", 256}, {"ud", 256}},
                            .mtu = 4096,
                            .max_message = int64_t{1} << 31,
                            .max_qps = plenty,
                            .max_depth = plenty,
                            .max_cq_entries = plenty,
                            .max_srq_depth = plenty,
                            .max_reads_sent = 16,
                            .max_reads_served = 16,
                            .atomics = true};
  return resolve(
      make_plan(find_benchmark(benchmark), {.cpu_nodes = {0}, .memory_nodes = {0}, .sweeps = sweeps}).front(),
      {}, {device});
}

}  // namespace rdmabench
