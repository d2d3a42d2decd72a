#include "tests/unit/search/model_nic.hpp"

#include <algorithm>
#include <cmath>

#include "common/error.hpp"
#include "tools/search/wording.hpp"

namespace rdmabench::search {
namespace {

using namespace std::chrono_literals;

constexpr int64_t model_read_depth = 16;

}  // namespace

bool meets(const Load& load, const Json& conditions) {
  return std::ranges::all_of(all_dims, [&](Dim dim) {
    const std::string name = name_of(dim);
    if (!is_numeric(dim))
      return !conditions.contains(name) || conditions[name] == condition_value(dim, load[dim]);
    const auto within = [&](int64_t value) {
      return value >= conditions.value("min_" + name, value) &&
             value <= conditions.value("max_" + name, value);
    };
    return within(load[dim]) || (dim == Dim::size && within(load.small_size()));
  });
}

Space ModelNic::space() const {
  Space space{.mtu = profile_.value("mtu", 4096), .most_sges = 4};
  if (!profile_.contains("transports")) return space;
  std::erase_if(space.transports, [&](int64_t transport) {
    return std::ranges::count(profile_["transports"], Json(word_for(Dim::transport, transport))) == 0;
  });
  space.can_read = space.transports.front() == rc;
  return space;
}

double ModelNic::healthy_ns(const Load& load, int64_t requests, double extra_ns) const {
  const auto of = [&](Dim dim) { return static_cast<double>(load[dim]); };
  const auto flows = static_cast<double>(load.flows());
  const auto miss = [&](const std::string& cache, double items) {
    const double entries = profile_.value(cache + "_cache_entries", 0.0);
    return entries > 0 && items > entries ? profile_.value(cache + "_cache_miss_ns", 0.0) : 0;
  };
  // A QP that rings several doorbells in a row misses only at the first.
  const double in_a_row = std::max(
      1.0, std::min(of(Dim::depth), static_cast<double>(requests) / of(Dim::qps)) / of(Dim::postlist));
  const double doorbell = number("doorbell_ns") + miss("qp", flows * of(Dim::qps)) / in_a_row;
  const double request = number("request_ns") + extra_ns +
                         (load[Dim::op] == read_op ? number("read_ns") : 0) +
                         (load[Dim::op] == send_op ? 0 : miss("region", flows * of(Dim::regions)));
  const double link = 8 * load.mean_size() / number("link_gbps");
  const double delay = number("latency_ns") * (load[Dim::transport] == rc  ? 2
                                               : load[Dim::op] == write_op ? 1
                                                                           : 0);
  const double turnaround =
      delay + doorbell + request + link + (of(Dim::postlist) - 1) * std::max(request, link);
  const double in_flight =
      flows * of(Dim::qps) * std::floor(of(Dim::depth) / of(Dim::postlist)) * of(Dim::postlist);
  const double reads =
      load[Dim::op] == read_op ? (delay + link) / (flows * of(Dim::qps) * model_read_depth) : 0;
  const double all = flows * static_cast<double>(requests);
  return std::max(all * std::max(link, doorbell / of(Dim::postlist) + request) + delay,
                  all * std::max(turnaround / in_flight, reads));
}

Reading ModelNic::measure(const Load& load, int64_t requests) {
  if (repetitions++ == ends_after) throw RunEnded("interrupted");
  now_ += 100ms;
  const auto operations = static_cast<double>(requests * load.flows());
  Reading reading{
      .operations = operations, .bytes = operations * load.mean_size(), .read_depth = model_read_depth};
  if (profile_.value("fail_after", -1) == repetitions)
    return {Reading::Outcome::failure, "a completion had an error"};
  double share = 1;
  double extra_ns = 0;
  double tail_ns = 0;
  for (const Json& anomaly : profile_.value("anomalies", Json::array())) {
    if (!meets(load, anomaly["when"])) continue;
    if (anomaly.value("fails", false)) return {Reading::Outcome::failure, "a completion had an error"};
    if (anomaly.value("stalls", false)) return {Reading::Outcome::stall, "nothing completed"};
    if (anomaly.contains("corrupt")) return {Reading::Outcome::damage, "payload check failed"};
    if (anomaly.value("pauses", false)) reading.pause_frames = 1000;
    if (anomaly.value("retransmits", false)) reading.retransmissions = 1000;
    share = std::min(share, anomaly.value("rate_share", 1.0));
    extra_ns += anomaly.value("recv_miss_ns", 0.0);
    tail_ns += anomaly.value("tail_ns", 0.0);
  }
  const auto draw = [&] {
    return static_cast<double>(random_() >> 11) / static_cast<double>(uint64_t{1} << 53);
  };
  const double cpu_ns = static_cast<double>(requests * load[Dim::sges]) * number("cpu_ns");
  const double on_bus =
      (load.mean_size() + 88 + 40 * static_cast<double>(load[Dim::sges]) + load.mean_size() * 24 / 256) * 8;
  const double pcie_ns =
      number("pcie_gbps") > 0 ? static_cast<double>(requests) * on_bus / number("pcie_gbps") : 0;
  const double nic_ns = std::max(healthy_ns(load, requests, extra_ns) / share, pcie_ns);
  reading.is_cpu_bound = cpu_ns >= 0.8 * nic_ns;
  const double noise = number("noise") * std::sqrt(-2 * std::log(1 - draw())) * std::cos(6.2832 * draw());
  reading.seconds = std::max(nic_ns, cpu_ns) * std::exp(noise) / 1e9;
  reading.median_seconds = 10e-6;
  reading.p99_seconds = 12e-6 + tail_ns / 1e9;
  if (draw() < number("disturbed_share")) {
    reading.descheduled_seconds = 3 * draw() * reading.seconds;
    reading.seconds += reading.descheduled_seconds;
    *reading.p99_seconds += reading.descheduled_seconds;
  }
  return reading;
}

ModelSearch::ModelSearch(const Json& profile, uint64_t seed_of_all, size_t points)
    : nic(profile, seed_of_all),
      ledger(nic, nic.space(), {120s, Deadline() + std::max<Duration>(120s, points * 400ms), points},
             profile.contains("pcie_gbps") ? std::optional(1e9 * profile["pcie_gbps"].get<double>())
                                           : std::nullopt),
      seed(seed_of_all) {}

Json ModelSearch::run(Explorer& explorer) {
  Search search(ledger, explorer);
  search.run();
  const auto name = [](const Load& load) { return dump(load.values); };
  Json json;
  for (const auto& [key, text] : sections_of(search, ledger, {{ledger.space()}, name, {}, seed}))
    json[key] = parse_json(text);
  return json;
}

Json ModelSearch::run() {
  CoveringExplorer explorer(seed);
  return run(explorer);
}

}  // namespace rdmabench::search
