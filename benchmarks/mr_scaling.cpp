#include "harness/kernels/kernels.hpp"

namespace rdmabench {
namespace {

const RegisterBenchmark mr_scaling({
    .name = "mr-scaling",
    .question = "How many regions, and how much memory, can the NIC translate without slowing down?",
    .axes = {{"huge_pages", "off,on"},
             {"regions", "1,16,256,1024,4096,16384"},
             {"working_set", "1M,4M,16M,64M,256M"}},
    .defaults = {{"op", "read"}, {"access", "random"}},
    .kernel = window_kernel,
});

}  // namespace
}  // namespace rdmabench
