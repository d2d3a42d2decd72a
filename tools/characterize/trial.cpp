#include "tools/characterize/trial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "common/statistics.hpp"
#include "tools/curves/curve.hpp"

namespace rdmabench::characterize {
namespace {

double mean_of_fastest(const Histogram& histogram, double share) {
  const double wanted = std::ceil(share * static_cast<double>(histogram.count));
  double left = wanted;
  double sum = 0;
  for (const auto& [index, samples] : histogram.buckets) {
    const double taken = std::min(left, static_cast<double>(samples));
    sum += taken * static_cast<double>(Buckets::lowest(index) + Buckets::highest(index)) / 2;
    left -= taken;
  }
  return sum / wanted;
}

double read_latency(const Histogram& histogram, Statistic statistic) {
  if (statistic == Statistic::least_latency) return static_cast<double>(histogram.min);
  if (statistic == Statistic::usual_latency) return mean_of_fastest(histogram, 0.9);
  return histogram.quantile(statistic == Statistic::fast_latency ? 0.25 : 0.5).value_or(0);
}

double read_statistic(const Tally& tally, const Histogram& latencies, Statistic statistic) {
  if (statistic == Statistic::bits_per_second) return tally.metrics.at("bits_per_second").value();
  if (statistic == Statistic::ops_per_second) return tally.metrics.at("ops_per_second").value();
  if (statistic == Statistic::ns_per_operation)
    return 1e9 / (static_cast<double>(tally.operations) / tally.seconds);
  // Curves are compared by ratios, and a coarse clock can read a latency as 0.
  return std::max(read_latency(latencies, statistic), 1.0);
}

bool is_latency(Statistic statistic) {
  return statistic != Statistic::ops_per_second && statistic != Statistic::bits_per_second &&
         statistic != Statistic::ns_per_operation;
}

// What a repetition's set-up, draining and teardown grow with. The constants stand for the part that does not
// grow: without them, that part of a small point would be multiplied too.
std::array<double, 5> burdens_of(const Trial& trial) {
  const auto param = [&](const char* name) { return static_cast<double>(trial.param(name)); };
  const double threads =
      param("threads") * static_cast<double>(std::max<size_t>(trial.result.flows.size(), 1));
  const double qps = threads * param("qps") * param("clients");
  const double messages = qps * param("depth");
  return {qps + 4, threads * param("regions") + 16, messages + 256, messages * param("size") + 256 * kibibyte,
          threads * param("working_set") + 4 * mebibyte};
}

std::vector<double> times_of(const Trial& trial) {
  return trial.samples(trial.result.latency_kind ? Statistic::median_latency : Statistic::ns_per_operation);
}

// For each repetition, the share by which it took longer than the undisturbed one.
std::vector<double> excesses_of(const Trial& trial) {
  std::vector<double> times = times_of(trial);
  const double usual = undisturbed(times, Better::lower);
  for (double& time : times) time = time / usual - 1;
  return times;
}

bool agrees(double excess) {
  return std::abs(excess) <= agreement;
}

// What the payload check saw holds for the point, however fast the repetition before it was.
void move_checks(Tally& from, Tally& to) {
  for (const auto count : {&Tally::verified_bytes, &Tally::checked_messages}) {
    if (const auto seen = std::exchange(from.*count, std::nullopt))
      to.*count = (to.*count).value_or(0) + *seen;
  }
}

std::vector<double> sorted_times(const Trial& trial) {
  std::vector<double> times = times_of(trial);
  std::ranges::sort(times);
  return times;
}

Duration planned(const Trial& trial) {
  return trial.timing.warmup + trial.timing.window;
}

// The upper median: one stall does not rule a point out, and one lucky attempt does not let it in.
Duration usual_cost(const Trial& trial) {
  std::vector<Duration> costs = trial.costs;
  std::ranges::sort(costs);
  return costs[costs.size() / 2];
}

}  // namespace

void Trial::add(const Measurement& measurement) {
  result.add(measurement);
  measurements.push_back(measurement);
  Histogram& pooled = latencies.emplace_back();
  for (const Histogram& flow : measurement.latencies) pooled.merge(flow);
}

int64_t Trial::param(const std::string& name, int64_t otherwise) const {
  const int64_t* number = std::get_if<int64_t>(result.params.find(name));
  return number == nullptr ? otherwise : *number;
}

std::vector<double> Trial::samples(Statistic statistic) const {
  std::vector<double> values;
  values.reserve(repetitions());
  for (size_t index = 0; index < repetitions(); ++index)
    values.push_back(read_statistic(result.repetitions[index].total, latencies[index], statistic));
  return values;
}

double Trial::value(Statistic statistic) const {
  const std::vector<double> excesses = excesses_of(*this);
  const std::vector<double> all = samples(statistic);
  std::vector<double> kept;
  Histogram pooled;
  for (size_t index = 0; index < repetitions(); ++index) {
    if (!agrees(excesses[index])) continue;
    kept.push_back(all[index]);
    pooled.merge(latencies[index]);
  }
  return is_latency(statistic) ? read_statistic({}, pooled, statistic) : mean(kept);
}

PointResult Trial::as_reported() const {
  if (!has_samples()) return result;
  PointResult point = result;
  point.repetitions.clear();
  point.latencies.clear();
  point.counters.clear();
  point.set_aside.clear();
  const std::vector<double> excesses = excesses_of(*this);
  for (size_t index = 0; index < repetitions(); ++index) {
    const Measurement& measurement = measurements[index];
    if (agrees(excesses[index])) {
      point.add(measurement);
      continue;
    }
    point.set_aside.insert(point.set_aside.end(), measurement.set_aside.begin(), measurement.set_aside.end());
    point.set_aside.push_back(
        {fmt::format("it took {:.0f}% {} time than the repetition that the figure rests on",
                     100 * std::abs(excesses[index]), excesses[index] > 0 ? "more" : "less"),
         measurement.repetition, latencies[index], measurement.counters});
  }
  for (SetAside& aside : point.set_aside)
    move_checks(aside.repetition.total, point.repetitions.front().total);
  return point;
}

bool Trial::is_steady() const {
  const std::vector<double> times = sorted_times(*this);
  return times.size() >= 2 && times[1] <= 1.02 * times[0];
}

bool Trial::is_disturbed() const {
  const std::vector<double> times = sorted_times(*this);
  return !times.empty() && times[times.size() / 2] > 1.1 * times[0];
}

// If every cost grows no faster than its burden, each known point gives an upper bound, and the least is
// taken.
Duration predict_cost(const Trial& next, const std::vector<const Trial*>& known) {
  constexpr double margin = 1.25;
  if (!next.costs.empty()) return std::chrono::duration_cast<Duration>(margin * usual_cost(next));
  const auto burdens = burdens_of(next);
  std::optional<double> least;
  for (const Trial* trial : known) {
    // A latency loop has nothing to drain, so it says too little about a stream.
    if (!trial->has_samples() || (trial->result.latency_kind && !next.result.latency_kind)) continue;
    const auto others = burdens_of(*trial);
    double growth = 1;
    for (size_t index = 0; index < burdens.size(); ++index)
      growth = std::max(growth, burdens[index] / others[index]);
    const double bound = growth * std::max(to_seconds(usual_cost(*trial) - planned(*trial)), 0.0);
    least = std::min(least.value_or(bound), bound);
  }
  const std::chrono::duration<double> beyond(std::min(least.value_or(0) * margin, 1e6));
  return planned(next) + std::chrono::duration_cast<Duration>(beyond);
}

}  // namespace rdmabench::characterize
