#include "harness/kernels/kernels.hpp"

namespace rdmabench {
namespace {

// A WRITE to the port itself makes it read one buffer and write another, so it tries both directions.
const RegisterBenchmark node_check({
    .name = "node",
    .question = "Which port, GPU, PCIe switch or socket of this host is slow or broken?",
    .axes = {{"size", "256K"}},
    .defaults = {{"op", "write"}, {"inline", "off"}},
    .kernel = window_kernel,
    .traffic = Traffic::scan,
    .refused = {"op", "bidirectional", "background", "memory_node", "peer_memory_node", "peer_cpu_node",
                "peer_memory"},
    .duration = std::chrono::milliseconds(10),
});

}  // namespace
}  // namespace rdmabench
