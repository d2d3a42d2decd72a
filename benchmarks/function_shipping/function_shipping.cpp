#include "harness/plan/benchmark.hpp"

namespace rdmabench {
namespace {

const RegisterBenchmark function_shipping({
    .name = "function-shipping",
    .question = "Should a function run where its data is, or where its result is needed?",
    .axes = {{"input_size", "64,4K,64K,1M"},
             {"output_size", "64,4K,64K,1M"},
             {"compute_ns", "0,100us"},
             {"strategy", "send-output,write-output,read-output,send-input,read-input"}},
    .defaults = {{"client_speed", "100"}, {"server_speed", "100"}, {"clients", "auto"}},
    .loop = [](const Params&) { return Loop::shipping; },
    .traffic = Traffic::to_server,
    .refused = {"op", "transport", "size"},
});

}  // namespace
}  // namespace rdmabench
