#include "harness/kernels/kernels.hpp"
#include "harness/plan/bulk_verb.hpp"

namespace rdmabench {
namespace {

// A READ crosses both NICs and their PCIe links, and needs no CPU at its target. A device without RC may
// have only SENDs, so there a scan by SENDs keeps to them.
void make_latency_small(Params& point) {
  if (point[axis::measure] == "rate") return;
  const bool may_lack_reads = point.has(axis::transport) && transport_of(point).replaces_rc;
  point.set(axis::op, to_text(may_lack_reads && is_send(point[axis::op]) ? Op::send : Op::read));
  point.set(axis::size, 8);
  point.set(axis::all_rails, false);
}

const RegisterBenchmark fleet({
    .name = "fleet",
    .question = "Which NICs of a cluster are slow, or damage data?",
    // From this size on, healthy pairs differ by under 1%.
    .axes = {{"measure", "latency,rate"}, bulk_op_axis(), bulk_size_axis("128K")},
    .defaults = {{"inline", "off"}, {"depth", "16"}, {"all_rails", "off"}},
    .kernel = rate_or_latency_kernels(),
    .traffic = Traffic::scan,
    .refused = {"bidirectional", "background"},
    .simplify = make_latency_small,
});

}  // namespace
}  // namespace rdmabench
