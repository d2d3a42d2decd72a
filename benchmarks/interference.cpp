#include <algorithm>

#include "harness/kernels/kernels.hpp"

namespace rdmabench {
namespace {

std::string flows_that_fit(const Surroundings& here) {
  return "1.." + std::to_string(std::clamp<int64_t>(here.cpus / std::ssize(here.cpu_nodes) - 1, 1, 8));
}

const RegisterBenchmark interference({
    .name = "interference",
    .question = "How much do loopback READs through the same NIC slow a flow down?",
    .axes = {{"measure", "latency,rate"},
             {"background_node", "every node",
              [](const Surroundings& here) { return comma_separated(here.cpu_nodes); }},
             {"background_size", "4K,64K,1M"},
             {"background_depth", "1,16"},
             {"background", "doubling, as far as the CPUs allow", flows_that_fit}},
    // A READ needs no CPU at its target, which leaves more for the background.
    .defaults = {{"op", "read"}, {"size", "64"}},
    .kernel = rate_or_latency_kernels(),
    .also_alone = true,
    .columns = {{"slowdown", "slowdown_ratio"}, {"p99 slowdown", "tail_slowdown_ratio"}},
});

}  // namespace
}  // namespace rdmabench
