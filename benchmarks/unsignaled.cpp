#include "harness/kernels/kernels.hpp"

namespace rdmabench {
namespace {

std::string signals_up_to_depth(const Surroundings& here) {
  const std::string depth = std::to_string(here.largest_given("depth").value_or(128));
  return "1.." + depth + "," + depth;
}

const RegisterBenchmark unsignaled({
    .name = "unsignaled",
    .question = "How much does signalling only some requests raise the message rate?",
    .axes = {{"op", "write,read,send"},
             {"transport", "auto"},
             {"size", "32"},
             {"signal_every", "1..depth", signals_up_to_depth}},
    .defaults = {{"depth", "128"}},
    .kernel = window_kernel,
});

}  // namespace
}  // namespace rdmabench
