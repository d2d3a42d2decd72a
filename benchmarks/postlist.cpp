#include "harness/kernels/kernels.hpp"

namespace rdmabench {
namespace {

const RegisterBenchmark doorbell_batching({
    .name = "postlist",
    .question = "How much does posting several requests per doorbell raise the message rate?",
    .axes = {{"op", "write,read,send"}, transports("rc,ud", "srd"), {"size", "32"}, {"postlist", "1..64"}},
    .kernel = window_kernel,
});

}  // namespace
}  // namespace rdmabench
