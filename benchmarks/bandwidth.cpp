#include "harness/kernels/kernels.hpp"

namespace rdmabench {
namespace {

const RegisterBenchmark bandwidth({
    .name = "bandwidth",
    .question = "What throughput and message rate do full send queues reach?",
    .axes = {{"op", "write,read,send"},
             transports("rc,uc,ud", "srd,dc,xrc"),
             {"size", "8,64,256,1K,4K,16K,64K,256K,1M,8M"}},
    // Inlining would put a step in the curve, and perftest leaves it off too.
    .defaults = {{"inline", "off"}},
    .kernel = window_kernel,
});

}  // namespace
}  // namespace rdmabench
