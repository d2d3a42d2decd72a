#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>

namespace rdmabench {

// Log-linear buckets, 128 to an octave: values under 256 are exact, and the middle of any other bucket is
// within 0.4% of every value in it.
struct Buckets {
  static constexpr unsigned step_bits = 7;
  static constexpr unsigned count = (64 - step_bits + 1) << step_bits;

  static uint64_t index_of(uint64_t value) {
    const uint64_t shift = (std::countl_zero(value | (1U << step_bits)) ^ 63U) - step_bits;
    return (shift << step_bits) + (value >> shift);
  }
  static uint64_t lowest(unsigned index);
  static uint64_t highest(unsigned index) { return lowest(index + 1) - 1; }
};

// A distribution of nanoseconds, stored sparsely. Count, minimum, maximum and sum are exact.
struct Histogram {
  uint64_t count = 0;
  uint64_t min = std::numeric_limits<uint64_t>::max();
  uint64_t max = 0;
  uint64_t sum = 0;
  std::map<unsigned, uint64_t> buckets;

  void merge(const Histogram& other);

  // The nearest-rank quantile. Above the median it is given only with 100 samples beyond it.
  std::optional<double> quantile(double q) const;
  // The same however few samples there are, but for none.
  double sample_quantile(double q) const;
  // What stands for the samples in a bucket.
  double value_of(unsigned bucket) const;
};

// What a timed loop writes into: fixed size, and no branch but the two for minimum and maximum.
class HistogramRecorder {
 public:
  void record(uint64_t nanoseconds) {
    ++counts_[Buckets::index_of(nanoseconds)];
    if (nanoseconds < min_) [[unlikely]]
      min_ = nanoseconds;
    if (nanoseconds > max_) [[unlikely]]
      max_ = nanoseconds;
    sum_ += nanoseconds;
  }

  // Gives what was recorded, and starts afresh.
  Histogram take();

 private:
  uint64_t min_ = std::numeric_limits<uint64_t>::max();
  uint64_t max_ = 0;
  uint64_t sum_ = 0;
  std::array<uint64_t, Buckets::count> counts_{};
};

}  // namespace rdmabench
