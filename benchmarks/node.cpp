#include "harness/kernels/kernels.hpp"
#include "harness/plan/bulk_verb.hpp"

namespace rdmabench {
namespace {

// A WRITE to the port itself makes it read one buffer and write another, so it tries both directions. So
// do a READ and a SEND, which tools/node takes where a port lacks WRITE.
const RegisterBenchmark node_check({
    .name = "node",
    .question = "Which port, GPU, PCIe switch or socket of this host is slow or broken?",
    .axes = {bulk_size_axis("256K")},
    .defaults = {{"op", "write"}, {"inline", "off"}},
    .kernel = window_kernel,
    .traffic = Traffic::scan,
    .refused = {"op", "bidirectional", "background", "memory_node", "peer_memory_node", "peer_cpu_node",
                "peer_memory"},
    .duration = std::chrono::milliseconds(10),
});

}  // namespace
}  // namespace rdmabench
