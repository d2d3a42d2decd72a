// Histograms, intervals, and how a point's repetitions become its figures.

#include "common/statistics.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <random>

#include "common/result.hpp"

namespace rdmabench {
namespace {

Histogram histogram_of(const std::vector<uint64_t>& samples) {
  HistogramRecorder recorder;
  for (const uint64_t sample : samples) recorder.record(sample);
  return recorder.take();
}

std::vector<uint64_t> long_tailed_samples(size_t count, unsigned seed) {
  std::mt19937_64 random(seed);
  std::lognormal_distribution<double> distribution(8, 1.5);
  std::vector<uint64_t> samples(count);
  for (uint64_t& sample : samples) sample = static_cast<uint64_t>(distribution(random));
  return samples;
}

TEST(Histogram, BucketsCoverEveryValueWithinTheStatedError) {
  EXPECT_EQ(Buckets::lowest(0), 0);
  EXPECT_EQ(Buckets::highest(Buckets::count - 1), UINT64_MAX);
  for (unsigned index = 0; index < Buckets::count; ++index) {
    const uint64_t low = Buckets::lowest(index);
    const uint64_t high = Buckets::highest(index);
    ASSERT_EQ(Buckets::index_of(low), index);
    ASSERT_EQ(Buckets::index_of(high), index);
    ASSERT_LE(static_cast<double>(high - low) / 2, low < 256 ? 0 : 0.004 * static_cast<double>(low));
  }
}

TEST(Histogram, QuantilesAreCloseToTheExactOnes) {
  for (const unsigned seed : {1, 2, 3}) {
    std::vector<uint64_t> samples = long_tailed_samples(100'000, seed);
    const Histogram histogram = histogram_of(samples);
    std::ranges::sort(samples);
    EXPECT_EQ(histogram.count, samples.size());
    EXPECT_EQ(histogram.min, samples.front());
    EXPECT_EQ(histogram.max, samples.back());
    EXPECT_EQ(histogram.sum, std::accumulate(samples.begin(), samples.end(), uint64_t{0}));
    for (const int rank : {1000, 50'000, 90'000, 99'000, 99'900}) {
      const auto exact = static_cast<double>(samples[rank - 1]);
      EXPECT_NEAR(histogram.quantile(rank / 1e5).value(), exact, 0.004 * exact) << rank;
    }
  }
}

TEST(Histogram, QuantilesUseTheNearestRankAndNeedAHundredSamplesBeyond) {
  EXPECT_FALSE(Histogram{}.quantile(0.5));
  EXPECT_EQ(histogram_of({1'000'001}).quantile(0.5), 1'000'001);
  EXPECT_EQ(histogram_of({1, 2, 3, 4}).quantile(0.5), 2);
  std::vector<uint64_t> samples(9900, 10);
  samples.resize(10'000, 20);
  EXPECT_EQ(histogram_of(samples).quantile(0.99), 10);
  EXPECT_FALSE(histogram_of(samples).quantile(0.999));
  samples.pop_back();
  EXPECT_FALSE(histogram_of(samples).quantile(0.99));
}

TEST(Histogram, MergingEqualsRecordingTogether) {
  const std::vector<uint64_t> samples = long_tailed_samples(2000, 4);
  HistogramRecorder recorder;
  Histogram merged;
  for (size_t index = 0; index < samples.size(); ++index) {
    recorder.record(samples[index]);
    if (index % 500 == 499) merged.merge(recorder.take());
  }
  merged.merge(recorder.take());
  const Histogram whole = histogram_of(samples);
  EXPECT_EQ(merged.buckets, whole.buckets);
  EXPECT_EQ(histogram_metrics(merged), histogram_metrics(whole));
}

TEST(Statistics, KnownValues) {
  const std::vector<double> values = {9, 2, 4, 4, 5, 4, 5, 7};
  EXPECT_DOUBLE_EQ(mean(values), 5);
  EXPECT_DOUBLE_EQ(median(values), 4.5);
  EXPECT_DOUBLE_EQ(median(std::span(values).first(3)), 4);
  EXPECT_DOUBLE_EQ(standard_deviation(values), std::sqrt(32.0 / 7));
}

TEST(Statistics, IntervalsUseStudentsT) {
  for (const auto& [count, t] : {std::pair{2, 12.706}, {3, 4.303}, {5, 2.776}, {10, 2.262}, {31, 2.042}}) {
    std::vector<double> values(count);
    std::iota(values.begin(), values.end(), 1000);
    const Estimate estimate = estimate_mean(values);
    const double error = standard_deviation(values) / std::sqrt(count);
    EXPECT_NEAR((estimate.high.value() - estimate.value) / error, t, 0.001);
    EXPECT_NEAR((estimate.value - estimate.low.value()) / error, t, 0.001);
  }
  EXPECT_FALSE(estimate_mean(std::vector{1.0}).low);
  EXPECT_EQ(estimate_mean(std::vector{1.0, 100.0}).low, 0);
  const Estimate pooled = estimate_pooled(7, std::vector{5.0, 5.0});
  EXPECT_EQ(std::tuple(pooled.value, pooled.low, pooled.high), std::tuple(7.0, 5.0, 7.0));
}

TEST(Statistics, IntervalsHoldTheTrueMeanNineteenTimesInTwenty) {
  std::mt19937_64 random(5);
  std::normal_distribution<double> distribution(100, 3);
  constexpr int trials = 10'000;
  int held = 0;
  for (int trial = 0; trial < trials; ++trial) {
    std::vector<double> values(5);
    for (double& value : values) value = distribution(random);
    const Estimate estimate = estimate_mean(values);
    held += estimate.low <= 100 && estimate.high >= 100 ? 1 : 0;
  }
  EXPECT_NEAR(held, 0.95 * trials, 0.01 * trials);
}

Measurement latency_measurement(size_t samples, uint64_t nanoseconds) {
  const Histogram histogram = histogram_of(std::vector(samples, nanoseconds));
  const Tally tally{.metrics = histogram_metrics(histogram)};
  return {.repetition = {tally, {tally}}, .latencies = {histogram}};
}

TEST(PointResult, PercentilesComeFromThePooledSamples) {
  PointResult point;
  point.add(latency_measurement(10'000, 100));
  point.add(latency_measurement(1000, 200));
  const Estimates estimates = point.estimates();
  EXPECT_EQ(estimates.at("latency_p50_ns").value().value, 100);
  EXPECT_GT(estimates.at("latency_p50_ns").value().high, 200);
  EXPECT_EQ(estimates.at("latency_p99_ns").value().value, 200);
  EXPECT_FALSE(estimates.at("latency_p99_ns").value().low) << "one repetition has no p99";
  EXPECT_FALSE(estimates.at("latency_p999_ns"));
  EXPECT_EQ(point.flow_estimates(0).at("latency_max_ns").value().value, 200);
}

TEST(PointResult, CountsAddUpAndAnUnknownChangeStaysUnknown) {
  PointResult point;
  for (const std::optional<uint64_t> errors : {std::optional<uint64_t>(1), {}, {1}}) {
    point.add({.repetition = {.total = {.sent = 10}},
               .counters = {{.port_counters = {{"packets", 4}, {"errors", errors}}}},
               .warnings = {"again"}});
  }
  EXPECT_EQ(point.total(&Tally::sent), 30);
  EXPECT_FALSE(point.total(&Tally::received));
  ASSERT_EQ(point.counters.size(), 1);
  EXPECT_EQ(point.counters[0].port_counters, (CounterChanges{{"packets", 12}, {"errors", std::nullopt}}));
  EXPECT_EQ(point.warnings.size(), 1);
}

}  // namespace
}  // namespace rdmabench
