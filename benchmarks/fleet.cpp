#include "harness/kernels/kernels.hpp"

namespace rdmabench {
namespace {

// A READ crosses both NICs and their PCIe links, and needs no CPU at its target.
void make_latency_a_small_read(Params& point) {
  if (point[axis::measure] == "rate") return;
  point.set(axis::op, to_text(Op::read));
  point.set(axis::size, 8);
  point.set(axis::all_rails, false);
}

const RegisterBenchmark fleet({
    .name = "fleet",
    .question = "Which NICs of a cluster are slow, or damage data?",
    // From this size on, healthy pairs differ by under 1%.
    .axes = {{"measure", "latency,rate"}, {"op", "write"}, {"size", "128K"}},
    .defaults = {{"inline", "off"}, {"depth", "16"}, {"all_rails", "off"}},
    .kernel = rate_or_latency_kernels(),
    .traffic = Traffic::scan,
    .refused = {"bidirectional", "background"},
    .simplify = make_latency_a_small_read,
});

}  // namespace
}  // namespace rdmabench
