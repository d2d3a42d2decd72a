#include "harness/plan/benchmark.hpp"

namespace rdmabench {
namespace {

const RegisterBenchmark relay({
    .name = "relay",
    .question = "How fast is a stream through a chain of hosts, and which hop holds it back?",
    .axes = {{"transport", "rc"}},
    .defaults =
        {{"ring", "auto"}, {"parts", "16"}, {"size", "auto"}, {"rate", "auto"}, {"catch_up_ns", "50ms"}},
    .loop = [](const Params&) { return Loop::relay; },
    .traffic = Traffic::chain,
    .columns = {{"offered", "offered_bits_per_second"},
                {"while busy", "busy_bits_per_second"},
                {"in flight", "in_flight_ratio"},
                {"ring", "ring_occupancy_ratio"},
                {"stalled", "stalled_seconds"}},
    .duration = std::chrono::seconds(1),
});

}  // namespace
}  // namespace rdmabench
