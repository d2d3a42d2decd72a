#include "harness/plan/benchmark.hpp"

namespace rdmabench {
namespace {

const RegisterBenchmark atomics({
    .name = "atomics",
    .question = "What does contention for a word cost atomics?",
    .axes = {{"op", "fetch-add,compare-swap"},
             {"words", "1,4,64"},
             {"clients", "doubling, up to 64",
              [](const Surroundings& here) { return here.clients_up_to(64); }}},
    .defaults = {{"size", "8"}, {"window", "1"}, {"client_threads", "auto"}},
    .loop = [](const Params&) { return Loop::atomics; },
    .traffic = Traffic::to_server,
    .columns = {{"rate", "ops_per_second"}, {"swapped", "swap_success_ratio"}},
});

}  // namespace
}  // namespace rdmabench
