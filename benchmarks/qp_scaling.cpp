#include <algorithm>

#include "harness/kernels/kernels.hpp"
#include "harness/kernels/pair_shape.hpp"

namespace rdmabench {
namespace {

// Both ends may be on one device, which has other users too.
std::string qps_that_fit(const Surroundings& here) {
  return "1.." + std::to_string(std::clamp<int64_t>(here.lowest(&Capabilities::max_qps) / 2, 1, 16384));
}

// A deep queue would send a long burst down each QP, and hide the cost of switching. So the QPs share a fixed
// number of requests, and each is reposted as it completes. The CPU's own cost for a request also rises
// a little up to 128 QPs, since fewer requests in a row share a QP.
void take_the_qps_in_turn(Params& point) {
  if (point[axis::measure] != "rate") return;
  const int64_t qps = point.set_default(axis::qps, 1);
  const int64_t postlist = point.set_default(axis::postlist, 1);
  const auto least =
      static_cast<int64_t>(least_depth(postlist, point.set_default(axis::signal_every, postlist)));
  point.set_default(axis::depth, std::max(least, 128 / qps));
  point.set_default(axis::working_set, qps * static_cast<int64_t>(slot_stride(point)));
}

const RegisterBenchmark qp_scaling({
    .name = "qp-scaling",
    .question = "How many QPs can be busy before the NIC slows down?",
    .axes = {{"op", "write,read"},
             {"measure", "rate,latency"},
             {"qps", "doubling, up to 16384 or the device's limit", qps_that_fit}},
    .kernel = rate_or_latency_kernels(),
    .tune = take_the_qps_in_turn,
});

}  // namespace
}  // namespace rdmabench
