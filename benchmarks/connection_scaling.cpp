// One thread talks to many peers in turn. The peers are targets of one thread at the other end, so the fabric
// is the same for any number of them, and what grows is the state in the two NICs.

#include <algorithm>

#include "common/text.hpp"
#include "harness/kernels/kernels.hpp"
#include "harness/kernels/pair_shape.hpp"

namespace rdmabench::connection_scaling {
namespace {

// clang-format off
const Axis<int64_t> peers({.name = "peers", .fallback = 1, .min = 1, .max = 65536,
    .help = "number of peers that each thread sends to in turn", .only_where_listed = true});
const Axis<int64_t> dcis({.name = "dcis", .fallback = 8, .min = 1, .max = 65536,
    .help = "maximum number of DC initiators per thread", .only_where_listed = true});
const Axis<int64_t> peers_per_host({.name = "peers_per_host", .fallback = 8, .min = 1, .max = 65536,
    .help = "maximum number of peers that share one XRC QP", .only_where_listed = true});
// clang-format on

// A datagram QP could serve any number, but its queues must hold a request and the credits for each.
constexpr int64_t most_peers_of_ud = 4096;
constexpr int64_t most_peers_of_srd = 512;

std::string transports_here(const Surroundings& here) {
  std::string sweep;
  for (const char* transport : {"rc", "xrc", "dc", "srd", "ud"}) {
    if (here.offers(transport)) sweep += std::string(sweep.empty() ? "" : ",") + transport;
  }
  return sweep.empty() ? "rc" : sweep;
}

// Each peer takes a QP at the far end, and that may be the same device.
std::string peers_that_fit(const Surroundings& here) {
  return "1.." + std::to_string(std::clamp<int64_t>(here.lowest(&Capabilities::max_qps) / 2, 1, 4096));
}

int64_t largest_divisor(int64_t number, int64_t most) {
  while (number % most != 0) --most;
  return most;
}

int64_t peers_of_a_qp(const Params& point) {
  const Transport& transport = transport_of(point);
  const int64_t all = point[peers];
  if (!transport.has_targets()) return 1;
  if (!transport.responder)
    return largest_divisor(all, transport.reliable ? most_peers_of_srd : most_peers_of_ud);
  return transport.connected ? largest_divisor(all, point[peers_per_host])
                             : all / largest_divisor(all, point[dcis]);
}

// Every transport keeps the same number of requests in flight to each peer, and signals each postlist, so
// that only the connections differ.
void lay_out_peers(Params& point) {
  const int64_t all = point[peers];
  const int64_t targets = peers_of_a_qp(point);
  point.set(axis::qps, all / targets);
  point.set(axis::targets, targets);
  point.set(param::reports_footprint, true);
  if (point[axis::transport] != "dc") point.erase(axis::dc_streams);
  if (point[axis::measure] != "rate") {
    point.set_default(axis::depth, std::max(point.given(axis::signal_every).value_or(1), 16 / all));
    return;
  }
  const int64_t postlist = point.set_default(axis::postlist, 1);
  const auto least =
      static_cast<int64_t>(least_depth(postlist, point.set_default(axis::signal_every, postlist)));
  const int64_t depth = point.set_default(axis::depth, std::max(least, 128 / all));
  // Nothing holds a UD sender back, so its receivers share as many RECVs as in `bandwidth`.
  const int64_t slack = transport_of(point).reliable ? 0 : 4096 / all;
  point.set_default(axis::rx_depth, std::max({int64_t{64}, slack, 4 * depth,
                                              4 * point.given(axis::rx_postlist).value_or(1)}));
  point.set_default(axis::working_set, all * static_cast<int64_t>(slot_stride(point)));
}

const RegisterBenchmark benchmark({
    .name = "connection-scaling",
    .question = "Which transport keeps its rate and latency as the peers grow, and at what cost in memory?",
    .axes = {{"measure", "rate,latency"},
             {"transport", "those of rc,xrc,dc,srd,ud that are offered", transports_here},
             {"peers", "doubling, up to 4096 or the device's limit", peers_that_fit}},
    // Only a SEND exists on all five, and their inline limits differ.
    .defaults = {{"op", "send"}, {"inline", "off"}, {"dcis", "8"}, {"peers_per_host", "8"}},
    .kernel = rate_or_latency_kernels(),
    .refused = {"qps", "targets"},
    .tune = lay_out_peers,
    .columns = {{"all QPs", "qp_count"}, {"memory", "queue_memory_bytes"}},
});

}  // namespace
}  // namespace rdmabench::connection_scaling
