#include "harness/plan/benchmark.hpp"

namespace rdmabench {
namespace {

const RegisterBenchmark stream({
    .name = "stream",
    .question = "Does the link hold its rate over time, and what does a byte cost the CPUs?",
    .axes = {{"transport", "rc"}},
    .defaults =
        {{"ring", "auto"}, {"parts", "16"}, {"size", "auto"}, {"rate", "auto"}, {"catch_up_ns", "50ms"}},
    .loop = [](const Params&) { return Loop::ring; },
    .columns = {{"offered", "offered_bits_per_second"},
                {"worst interval", "worst_interval_bits_per_second"},
                {"sender CPU", "source_cpu_ns_per_byte"},
                {"receiver CPU", "target_cpu_ns_per_byte"}},
    .duration = std::chrono::seconds(1),
});

}  // namespace
}  // namespace rdmabench
