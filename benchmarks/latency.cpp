#include "harness/kernels/kernels.hpp"

namespace rdmabench {
namespace {

const RegisterBenchmark latency({
    .name = "latency",
    .question = "How long does one operation take on an idle link?",
    .axes = {{"op", "write,read,send"},
             transports("rc,uc,ud", "srd,dc,xrc"),
             {"size", "2,8,32,128,512,1K,4K,16K,64K"}},
    .kernel = latency_kernels(),
});

}  // namespace
}  // namespace rdmabench
