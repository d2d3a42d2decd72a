#include <fmt/format.h>

#include <algorithm>

#include "harness/kernels/kernels.hpp"

namespace rdmabench {
namespace {

std::string pieces_that_fit(const Surroundings& here) {
  const int64_t most = std::clamp<int64_t>(here.lowest(&Capabilities::max_sges), 1, 64);
  return fmt::format("1..{0},{0}", most);
}

const RegisterBenchmark scatter_gather({
    .name = "scatter-gather",
    .question = "Should the NIC gather a message's pieces, or the CPU copy them together first?",
    .axes = {{"size", "256,4K,64K"},
             {"gather", "sge,copy"},
             {"pieces", "from 1 to the device's limit", pieces_that_fit}},
    // Inlining is itself a copy by the CPU.
    .defaults = {{"inline", "off"}},
    .kernel = window_kernel,
});

}  // namespace
}  // namespace rdmabench
