#include <algorithm>

#include "harness/kernels/kernels.hpp"

namespace rdmabench {
namespace {

// Whole decades come first, for a device that is far slower than its link.
std::string rates_up_to_the_link(const Surroundings& here) {
  constexpr int64_t usual_link = 100'000'000'000;
  const int64_t link = here.lowest(&Capabilities::link_bits_per_second);
  const int64_t size = std::max<int64_t>(here.largest_given("size").value_or(4 * kibibyte), 64);
  const int64_t full = std::max<int64_t>((link > 0 ? link : usual_link) / (8 * size), 10);
  std::string rates;
  for (int64_t rate = 1000; rate < full / 10; rate *= 10) rates += std::to_string(rate) + ',';
  for (const int64_t percent : {10, 20, 40, 60, 70, 80, 85, 90, 95, 100, 105})
    rates += std::to_string(full * percent / 100) + ',';
  return rates + std::to_string(full * 120 / 100);
}

const RegisterBenchmark load_latency({
    .name = "load-latency",
    .question = "How does latency grow with the load, and where does the NIC saturate?",
    .axes = {{"arrivals", "constant,poisson"},
             {"rate", "from 1 kops to 120% of the link's rate", rates_up_to_the_link}},
    .defaults = {{"op", "read"}, {"size", "4K"}},
    .kernel = open_loop_kernel,
    .columns = {{"offered", "offered_ops_per_second"}, {"achieved", "ops_per_second"}},
});

}  // namespace
}  // namespace rdmabench
