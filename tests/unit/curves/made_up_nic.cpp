#include "tests/unit/curves/made_up_nic.hpp"

#include <algorithm>
#include <cmath>

#include "common/error.hpp"
#include "harness/plan/resolver.hpp"

namespace rdmabench::characterize {
namespace {

double number_of(const Params& params, const char* name, double otherwise = 1) {
  const auto number = params.given(name);
  return number ? static_cast<double>(*number) : otherwise;
}

// Going round `used` entries of a cache that evicts at random.
double misses_in(double cache, double used) {
  if (cache == 0 || used <= cache) return 0;
  double misses = 1;
  for (int step = 0; step < 200; ++step) misses = 1 - std::exp(-misses * used / cache);
  return misses;
}

Duration as_duration(double nanoseconds) {
  return Duration(std::llround(nanoseconds));
}

}  // namespace

MadeUpNic::MadeUpNic(NicModel model, uint64_t seed) : model_(std::move(model)), random_(seed) {
  const DeviceInfo device{.name = "nic0",
                          .kind = "hardware",
                          .link = {"infiniband", model_.link_bits_per_second},
                          .pcie = PcieInfo{std::nullopt, "16.0 GT/s PCIe", 16, "16.0 GT/s PCIe", 16},
                          .mtu = 4096};
  Capabilities port{.name = "nic0 on a", .protocol = "infiniband", .mtu = 4096, .max_message = gibibyte};
  port.max_inline = {{"rc", model_.max_inline}, {"ud", 956}};
  port.max_qps = port.max_regions = 262'144;
  port.max_depth = 8192;
  port.max_cq_entries = 1 << 22;
  port.max_reads_sent = port.max_reads_served = 16;
  port.atomics = true;
  if (model_.is_mlx5) {
    port.is_mlx5 = port.thread_domains = true;
    port.send_queue_blocks = 32'768;
    port.blueflame_bytes = 256;
    port.max_wr_inline = port.max_wr_inline_of_sends = port.max_inline;
  }
  ends_ = {device, device, port, port, false, 8, {0, 1}};
}

PointResult MadeUpNic::prepare(const Spec& spec, const Timing& timing) {
  const std::vector<Point> plan = make_plan(find_benchmark(spec.benchmark), {.sweeps = spec.axes});
  if (plan.size() != 1)
    throw std::logic_error("a key axis of " + spec.benchmark + " was left to its default");
  const Point named = with_name_of(spec, plan[0]);
  PointResult point{.name = named.name, .benchmark = spec.benchmark, .axes = named.axes};
  try {
    const Params params = resolve(plan[0], {}, {ends_.own, ends_.peer});
    point.params = params.values();
    const std::string loop = params[param::kernel];
    if (loop == "ping-pong" || loop == "batch")
      point.latency_kind = loop == "batch" ? "round_trip" : "half_round_trip";
  } catch (const Unsupported& reason) {
    point.status = Status::skipped;
    point.reason = reason.what();
  }
  return entries_.try_emplace(point.name, Entry{point, timing}).first->second.point;
}

double MadeUpNic::miss_share(const Params& params) const {
  return std::max(
      {misses_in(model_.qp_cache, number_of(params, "qps")),
       misses_in(model_.region_cache, number_of(params, "regions")),
       params.has("regions") ? misses_in(model_.page_cache, number_of(params, "working_set") / 4096) : 0});
}

double MadeUpNic::host_cost(const Params& params) const {
  const double qps = number_of(params, "qps");
  return model_.host_miss_ns * qps / (qps + 2000);
}

// Without a miss in the NIC.
double MadeUpNic::latency_of(const Params& params) const {
  const bool quick = params.flag("inlined") && params.number("size") <= model_.inlining_pays_to;
  const double wire = number_of(params, "size") * 8e9 / model_.link_bits_per_second;
  const double far = number_of(params, "memory_node", 0) * model_.far_node_ns;
  return model_.one_way_ns * (fetches(params[axis::op]) ? 2 : 1) + (quick ? 0 : model_.fetch_ns) + wire +
         far + host_cost(params);
}

double MadeUpNic::cpu_time_of(const Params& params) const {
  return model_.request_ns * (params.is("post_api", "direct") ? 0.1 : 1) +
         model_.doorbell_ns / number_of(params, "postlist") +
         model_.completion_ns / number_of(params, "signal_every") + host_cost(params);
}

double MadeUpNic::rate_of(const Params& params) const {
  const double round_trip = 2 * model_.one_way_ns + model_.fetch_ns + miss_share(params) * model_.miss_ns;
  if (params.has("words"))
    return std::min(number_of(params, "clients") / round_trip,
                    number_of(params, "words") / model_.atomic_ns) *
           1e9;
  const double threads = number_of(params, "threads");
  const double cpu = cpu_time_of(params);
  double bits = model_.link_bits_per_second * model_.payload_share /
                (1 + model_.packet_header / number_of(params, "mtu"));
  if (!params.flag("relaxed_ordering")) bits *= model_.strict_ordering_share;
  if (params[axis::op] == Op::read)
    bits = std::min(bits, threads * number_of(params, "qps") * model_.reads_of_one_qp);
  const double one_way =
      std::min({threads * 1e9 / cpu,
                threads * number_of(params, "qps") * number_of(params, "depth") * 1e9 / round_trip,
                1e9 / (1e9 / model_.most_ops_per_second + miss_share(params) * model_.miss_ns / 8),
                bits / 8 / number_of(params, "size")});
  return one_way * (params.flag("bidirectional") ? 1.9 : 1);
}

Measurement MadeUpNic::time_requests(const Params& params, const Timing& timing, double slowdown) const {
  const double hit = latency_of(params) * slowdown;
  const double share = miss_share(params);
  const double mean = hit + share * model_.miss_ns;
  const int64_t count = timing.iterations.value_or(std::max<int64_t>(timing.window / as_duration(mean), 1));
  const auto misses = static_cast<uint64_t>(std::llround(share * static_cast<double>(count)));
  Histogram histogram;
  for (const auto& [time, samples] : {std::pair{hit, count - misses}, {hit + model_.miss_ns, misses}}) {
    const auto whole = static_cast<uint64_t>(time);
    if (samples > 0)
      histogram.merge({samples, whole, whole, whole * samples, {{Buckets::index_of(whole), samples}}});
  }
  const Tally total{.operations = histogram.count,
                    .seconds = static_cast<double>(histogram.sum) / 1e9,
                    .metrics = histogram_metrics(histogram)};
  return {.repetition = {total}, .latencies = {histogram}};
}

Measurement MadeUpNic::repeat(const std::string& name) {
  if (history_.size() == model_.interrupted_after) throw RunEnded("interrupted by a signal");
  const auto& [point, timing] = entries_.at(name);
  const Params params(point.params);
  history_.push_back(point.benchmark);
  now_ += std::chrono::milliseconds(2) + model_.per_qp * params.number("qps") * params.number("threads") +
          timing.warmup;
  if (model_.failing.contains(point.benchmark)) throw Failure("the peer never answered");
  if (model_.fails_direct_posting && params.is("post_api", "direct")) throw Failure("nothing completed");

  double slowdown = std::exp(std::normal_distribution(0.0, model_.scatter)(random_));
  if (std::bernoulli_distribution(model_.disturbed)(random_))
    slowdown *= std::uniform_real_distribution(1.0, 2.0)(random_);
  Measurement measurement;
  if (point.latency_kind) {
    measurement = time_requests(params, timing, slowdown);
  } else {
    const double rate = rate_of(params) / slowdown;
    // What is in flight at the end of the warm-up and of the window is waited for.
    const double drain = number_of(params, "depth") * number_of(params, "qps") / rate;
    now_ += as_duration(drain * 1e9);
    const double operations = std::ceil(rate * (to_seconds(timing.window) + drain));
    measurement.repetition.total = {.operations = static_cast<uint64_t>(operations),
                                    .seconds = operations / rate};
    measurement.repetition.total.metrics = {{"ops_per_second", rate},
                                            {"bits_per_second", rate * 8 * number_of(params, "size")}};
    measurement.overhead = {
        {"sender_busy_share", rate_of(params) * cpu_time_of(params) / 1e9 / number_of(params, "threads") /
                                  (params.flag("bidirectional") ? 2 : 1)}};
  }
  now_ += as_duration(measurement.repetition.total.seconds * 1e9);
  return measurement;
}

}  // namespace rdmabench::characterize
