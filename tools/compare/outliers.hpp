#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace rdmabench::gate {

// Marks the values that are over four robust deviations above their median. They are logarithms, signed so
// that more is worse. Among fewer than five, none is marked.
std::vector<bool> outliers_among(std::span<const double> losses);

// Of the same: how many are over three times as bad as the median.
size_t count_collapses(std::span<const double> losses);

struct Outliers {
  size_t count = 0;
  size_t among = 0;

  void operator+=(const Outliers& more) {
    count += more.count;
    among += more.among;
  }
};

// What any host is taken to give, whatever the baseline shows.
constexpr double least_share_of_outliers = 0.02;
constexpr double least_share_of_collapses = 0.001;

// Whether chance would give so many at none of the `tests`, where this share is usual.
bool are_too_many(const Outliers& outliers, double usual_share, size_t tests);

// Whether the second share is above the first beyond doubt.
bool have_become_more(const Outliers& before, const Outliers& after);

}  // namespace rdmabench::gate
