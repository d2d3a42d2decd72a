// The four ways of loading a fabric differ only in who sends to whom.

#include "harness/kernels/kernels.hpp"

namespace rdmabench {
namespace {

Benchmark fabric_load(std::string name, std::string question, Traffic traffic) {
  Benchmark benchmark{.name = std::move(name),
                      .question = std::move(question),
                      .axes = {{"op", "write"}, {"size", "4K,64K,1M"}},
                      .defaults = {{"inline", "off"}, {"depth", "16"}, {"probe", "on"}},
                      .kernel = window_kernel,
                      .traffic = traffic,
                      .refused = {"bidirectional"},
                      .columns = {{"slowest", "slowest_flow_bits_per_second"},
                                  {"fairness", "fairness_ratio"},
                                  {"probe p50", "probe_latency_p50_ns"},
                                  {"probe max", "probe_latency_max_ns"},
                                  {"congestion", "congestion_count"},
                                  {"resent", "retransmission_count"}}};
  if (traffic == Traffic::permutation) {
    benchmark.axes.insert(benchmark.axes.begin(), {"pattern", "random"});
    benchmark.defaults["pattern_seed"] = "1";
  }
  return benchmark;
}

const RegisterBenchmark incast(fabric_load("incast", "How do many senders share the link to one receiver?",
                                           Traffic::incast));
const RegisterBenchmark outcast(fabric_load("outcast",
                                            "How does one sender share its link among many receivers?",
                                            Traffic::outcast));
const RegisterBenchmark all_to_all(
    fabric_load("all-to-all", "How much does the fabric carry when every host sends to every other?",
                Traffic::all_to_all));
const RegisterBenchmark permutation(
    fabric_load("permutation", "How much does the fabric carry when every host sends to one other?",
                Traffic::permutation));

}  // namespace
}  // namespace rdmabench
