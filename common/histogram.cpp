#include "common/histogram.hpp"

#include <cmath>

namespace rdmabench {
namespace {

// The small term keeps 0.99 x 10,000 from being rounded up to rank 9,901.
uint64_t nearest_rank(double q, uint64_t count) {
  return static_cast<uint64_t>(std::ceil(q * static_cast<double>(count) - 1e-6));
}

}  // namespace

uint64_t Buckets::lowest(unsigned index) {
  const unsigned shift = std::max(index >> step_bits, 1U) - 1;
  return uint64_t{index - (shift << step_bits)} << shift;
}

void Histogram::merge(const Histogram& other) {
  count += other.count;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
  sum += other.sum;
  for (const auto& [index, samples] : other.buckets) buckets[index] += samples;
}

std::optional<double> Histogram::quantile(double q) const {
  constexpr uint64_t samples_beyond = 100;
  if (count == 0 || (q > 0.5 && count - nearest_rank(q, count) < samples_beyond)) return std::nullopt;
  return sample_quantile(q);
}

double Histogram::sample_quantile(double q) const {
  const uint64_t rank = nearest_rank(q, count);
  uint64_t seen = 0;
  for (const auto& [index, samples] : buckets) {
    seen += samples;
    if (seen >= rank) return value_of(index);
  }
  return static_cast<double>(max);
}

double Histogram::value_of(unsigned bucket) const {
  const double middle =
      (static_cast<double>(Buckets::lowest(bucket)) + static_cast<double>(Buckets::highest(bucket))) / 2;
  return std::min(std::max(middle, static_cast<double>(min)), static_cast<double>(max));
}

Histogram HistogramRecorder::take() {
  Histogram histogram{.min = min_, .max = max_, .sum = sum_};
  for (unsigned index = 0; index < counts_.size(); ++index) {
    if (counts_[index] == 0) continue;
    histogram.count += counts_[index];
    histogram.buckets.emplace_hint(histogram.buckets.end(), index, counts_[index]);
  }
  *this = {};
  return histogram;
}

}  // namespace rdmabench
