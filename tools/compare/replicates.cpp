#include "tools/compare/replicates.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "common/metrics.hpp"
#include "tools/compare/outliers.hpp"
#include "tools/compare/rules.hpp"

namespace rdmabench::gate {
namespace {

// Where a figure of 0 is put, since it has no logarithm. A rate of 0 is no figure at all.
double least_value(const Metric& metric) {
  switch (metric.unit) {
    case MetricUnit::ns:
    case MetricUnit::bytes:
      return 1;
    case MetricUnit::count:
      return 0.5;
    default:
      return metric.better == Better::higher ? 0 : 1e-6;
  }
}

const Tally* tally_in(const Repetition& repetition, const JudgedMetric& judged) {
  if (!judged.flow) return &repetition.total;
  return *judged.flow < repetition.flows.size() ? &repetition.flows[*judged.flow] : nullptr;
}

std::optional<double> recorded(const Tally& tally, const std::string& metric) {
  const auto found = tally.metrics.find(metric);
  return found == tally.metrics.end() ? std::nullopt : found->second;
}

// To stand for them all, when the host disturbed the rest.
bool are_enough(size_t undisturbed, size_t repetitions) {
  return undisturbed >= std::max<size_t>(3, repetitions / 4);
}

// One figure of one side, from the repetitions up.
class Gatherer {
 public:
  Gatherer(const JudgedMetric& judged, const Screening& screening)
      : judged_(judged), screening_(screening), metric_(*find_metric(judged.metric)) {}

  std::optional<Replicates> of_file(const Occurrence& occurrence) const {
    auto replicates = screening_.pools_percentiles ? std::nullopt : of_repetitions(occurrence);
    if (!replicates) replicates = of_histogram(occurrence);
    if (!replicates) return std::nullopt;
    replicates->level = replicates->estimate.has_interval() ? Replication::repetition : Replication::none;
    replicates->imported = occurrence.launch->is_imported();
    replicates->of_perftest = occurrence.launch->is_of_perftest();
    replicates->variance_within = replicates->estimate.variance();
    return replicates;
  }

  std::optional<Replicates> of_files(const Occurrences& measured) const {
    Replicates all{.level = Replication::file,
                   .imported = measured.front().launch->is_imported(),
                   .of_perftest = measured.front().launch->is_of_perftest()};
    const auto files = static_cast<double>(measured.size());
    std::vector<double> variances;
    for (const Occurrence& occurrence : measured) {
      const auto file = of_file(occurrence);
      if (!file && !screening_.drops_bad_files) return std::nullopt;
      if (!file) {
        ++all.bad_files;
        continue;
      }
      all.values.push_back(file->centre());
      variances.push_back(file->variance_within);
      all.repetitions += file->repetitions;
      all.disturbed += file->disturbed;
      all.outliers += file->outliers;
      all.collapses += file->collapses;
      all.descheduled_share += file->descheduled_share / files;
      all.is_thin |= file->is_thin;
      all.is_pooled |= file->is_pooled;
      all.holds_disturbance |= file->holds_disturbance;
    }
    if (all.values.size() < std::max<size_t>(2, all.bad_files)) return std::nullopt;
    all.variance_within = median(variances);
    if (screening_.drops_bad_files) {
      // More than one in ten are no mishaps, but the spread that the point has.
      const std::vector<bool> bad = outliers_among(losses(all.values));
      const auto count = static_cast<size_t>(std::ranges::count(bad, true));
      if (count <= std::max<size_t>(1, bad.size() / 10)) all.bad_files += erase_marked(all.values, bad);
    }
    all.estimate = estimated(all.values, measured.front());
    return all;
  }

 private:
  template <typename Item>
  static size_t erase_marked(std::vector<Item>& items, const std::vector<bool>& marks) {
    std::vector<Item> kept;
    for (size_t index = 0; index < items.size(); ++index) {
      if (!marks[index]) kept.push_back(items[index]);
    }
    return std::exchange(items, std::move(kept)).size() - std::ranges::count(marks, false);
  }

  // Logarithms, signed so that more is worse.
  std::vector<double> losses(std::vector<double> values) const {
    for (double& value : values)
      value = std::log(std::max(value, least_value(metric_))) * (metric_.better == Better::higher ? -1 : 1);
    return values;
  }

  // As a share of the value. Rounding to a clock's step has a deviation of that step over the root of 12.
  double resolution(const Occurrence& occurrence, double value) const {
    constexpr double of_histogram = 0.004;
    constexpr double of_rates = 1e-4;
    const auto& hosts = occurrence.launch->result.hosts;
    const double clock_ns = hosts.empty() ? 0 : hosts.front().clock.resolution_ns / std::sqrt(12);
    if (metric_.unit == MetricUnit::ns) return std::max(of_histogram, clock_ns / value);
    const double window_ns = occurrence.point->repetitions.front().total.seconds * 1e9;
    return window_ns > 0 ? std::max(of_rates, clock_ns / window_ns) : of_rates;
  }

  LogEstimate estimated(std::vector<double> values, const Occurrence& first) const {
    for (double& value : values) value = std::max(value, least_value(metric_));
    return estimate_log_mean(values, resolution(first, values.front()));
  }

  // Those that the host disturbed and that are the worse for it, if enough others remain.
  std::vector<bool> disturbed_among(const std::vector<const Tally*>& tallies,
                                    const std::vector<double>& values) const {
    constexpr double least_effect = 0.01;
    const std::vector<double> all = losses(values);
    std::vector<double> clean;
    for (size_t index = 0; index < all.size(); ++index) {
      if (!tallies[index]->was_disturbed()) clean.push_back(all[index]);
    }
    std::vector<bool> marks(all.size());
    if (!are_enough(clean.size(), all.size())) return marks;
    const double usual = median(clean);
    for (size_t index = 0; index < all.size(); ++index)
      marks[index] = tallies[index]->was_disturbed() && all[index] > usual + least_effect;
    return marks;
  }

  std::optional<Replicates> of_repetitions(const Occurrence& occurrence) const {
    Replicates file;
    std::vector<const Tally*> tallies;
    for (const Repetition& repetition : occurrence.point->repetitions) {
      const Tally* tally = tally_in(repetition, judged_);
      if (tally == nullptr) return std::nullopt;
      auto value = recorded(*tally, judged_.metric);
      file.is_thin |= !value;
      if (!value && judged_.metric == "latency_p99_ns") value = tally->sample_p99_ns;
      ++file.repetitions;
      if (!value && tally->was_disturbed()) {
        ++file.disturbed;
        continue;
      }
      // The repetitions that have a percentile are the faster ones, so all others must have it.
      if (!value || std::max(*value, least_value(metric_)) <= 0) return std::nullopt;
      tallies.push_back(tally);
      file.values.push_back(*value);
    }
    if (file.values.empty() || (file.disturbed > 0 && !are_enough(file.values.size(), file.repetitions)))
      return std::nullopt;
    const auto drop = [&](const std::vector<bool>& marks) {
      erase_marked(tallies, marks);
      return erase_marked(file.values, marks);
    };
    if (metric_.better != Better::neither) {
      file.disturbed += drop(disturbed_among(tallies, file.values));
      if (screening_.drops_outliers) {
        const std::vector<double> all = losses(file.values);
        file.outliers = drop(outliers_among(all));
        // A tail is often several times its usual length for no cause that shows.
        if (file.outliers > 0 && !is_tail(judged_.metric)) file.collapses = count_collapses(all);
      }
    }
    for (const Tally* tally : tallies) {
      if (tally->seconds <= 0) continue;
      file.descheduled_share +=
          tally->descheduled_seconds.value_or(0) / tally->seconds / static_cast<double>(tallies.size());
    }
    file.estimate = estimated(file.values, occurrence);
    return file;
  }

  // The interval lies between the samples whose ranks are 1.96 deviations from the percentile's.
  std::optional<Replicates> of_histogram(const Occurrence& occurrence) const {
    static const std::map<std::string, double> quantiles = {{"latency_p99_ns", 0.99},
                                                            {"latency_p999_ns", 0.999}};
    constexpr double deviations = 1.96;
    const auto quantile = quantiles.find(judged_.metric);
    if (quantile == quantiles.end() || judged_.flow) return std::nullopt;
    const Histogram histogram = occurrence.point->pooled_latency();
    const double q = quantile->second;
    const double reach = deviations * std::sqrt(q * (1 - q) / static_cast<double>(histogram.count));
    if (q + reach > 1 || occurrence.point->repetitions.empty()) return std::nullopt;
    const auto log_at = [&](double share) {
      return std::log(std::max(histogram.sample_quantile(share), 1.0));
    };
    const double value = std::exp(log_at(q));
    const double error = std::max(log_at(q + reach) - log_at(q), log_at(q) - log_at(q - reach)) / deviations;
    const auto means = Gatherer({"latency_mean_ns"}, {}).of_repetitions(occurrence);
    return Replicates{.values = {histogram.sample_quantile(q)},
                      .estimate = {log_at(q), std::max(error, resolution(occurrence, value)),
                                   static_cast<double>(occurrence.point->repetitions.size() - 1)},
                      .descheduled_share = means ? means->descheduled_share : 0,
                      .is_thin = true,
                      .is_pooled = true,
                      .holds_disturbance = means && means->disturbed + means->outliers > 0};
  }

  const JudgedMetric& judged_;
  const Screening& screening_;
  const Metric& metric_;
};

}  // namespace

bool has_metric(const PointResult& point, const std::string& metric) {
  return !point.repetitions.empty() && point.repetitions.front().total.metrics.contains(metric);
}

double Replicates::centre() const {
  const auto [least, most] = std::ranges::minmax(values);
  return std::clamp(std::exp(estimate.value), least, most);
}

std::optional<Replicates> replicates_of(const Occurrences& measured, const JudgedMetric& judged,
                                        const Screening& screening) {
  const Gatherer gatherer(judged, screening);
  return measured.size() == 1 ? gatherer.of_file(measured.front()) : gatherer.of_files(measured);
}

}  // namespace rdmabench::gate
