#include "harness/kernels/kernels.hpp"

namespace rdmabench {
namespace {

const RegisterBenchmark numa_loopback({
    .name = "numa-loopback",
    .question = "How does the NUMA placement of a thread and its memory affect loopback READs?",
    .axes = {{"cpu_node", "every node",
              [](const Surroundings& here) { return comma_separated(here.cpu_nodes); }},
             {"memory_node", "every node",
              [](const Surroundings& here) { return comma_separated(here.memory_nodes); }},
             {"size", "64,4K,64K"},
             {"depth", "1,4,16"}},
    // Each READ is signalled, so that it is reposted as it completes.
    .defaults = {{"op", "read"}, {"signal_every", "1"}},
    .kernel = window_kernel,
    .traffic = Traffic::to_self,
});

}  // namespace
}  // namespace rdmabench
