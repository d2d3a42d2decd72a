#include "harness/kernels/kernels.hpp"

namespace rdmabench {
namespace {

const RegisterBenchmark doorbell_batching({
    .name = "postlist",
    .question = "What does batching doorbells buy?",
    .axes = {{"op", "write,read,send"}, transports("rc,ud", "srd"), {"size", "32"}, {"postlist", "1..64"}},
    .kernel = window_kernel,
});

}  // namespace
}  // namespace rdmabench
