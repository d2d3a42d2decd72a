#include "common/histogram.hpp"

#include <cmath>
#include <span>

#include "tests/properties/drawing.hpp"

namespace rdmabench {
namespace {

Histogram histogram_of(std::span<const uint64_t> samples) {
  static HistogramRecorder recorder;
  for (const uint64_t sample : samples) recorder.record(sample);
  return recorder.take();
}

std::vector<uint64_t> draw_samples(uint64_t least) {
  std::vector<uint64_t> kinds(draw(1, 30));
  for (uint64_t& kind : kinds) kind = draw_bits(40);
  std::vector<uint64_t> samples(least + draw(0, 1000));
  for (size_t index = 0; index < samples.size(); ++index)
    samples[index] = kinds[index % kinds.size()] + index % 7;
  return samples;
}

RC_GTEST_PROP(Histograms, AValueLiesInItsBucketWhichIsNarrow, ()) {
  const uint64_t value = draw_bits(64);
  const unsigned index = Buckets::index_of(value);
  RC_ASSERT(index < Buckets::count && Buckets::lowest(index) <= value && value <= Buckets::highest(index));
  RC_ASSERT(Buckets::highest(index) - Buckets::lowest(index) <= value / 128);
}

RC_GTEST_PROP(Histograms, AQuantileIsWithinTheStatedErrorOfTheSortedSample, ()) {
  auto samples = draw_samples(1000);
  const uint64_t percent = draw(1, 90);
  const auto estimate = histogram_of(samples).quantile(static_cast<double>(percent) / 100);
  std::ranges::sort(samples);
  const auto exact = static_cast<double>(samples[(percent * samples.size() + 99) / 100 - 1]);
  RC_ASSERT(estimate.has_value());
  RC_ASSERT(std::abs(*estimate - exact) <= 0.004 * exact);
}

RC_GTEST_PROP(Histograms, MergingEqualsRecordingTogether, ()) {
  const auto samples = draw_samples(0);
  const size_t cut = draw(0, samples.size());
  Histogram merged = histogram_of(std::span(samples).first(cut));
  merged.merge(histogram_of(std::span(samples).subspan(cut)));
  const Histogram whole = histogram_of(samples);
  RC_ASSERT(merged.count == samples.size() && merged.buckets == whole.buckets);
  RC_ASSERT(merged.min == whole.min && merged.max == whole.max && merged.sum == whole.sum);
}

}  // namespace
}  // namespace rdmabench
