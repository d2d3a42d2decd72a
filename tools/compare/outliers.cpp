#include "tools/compare/outliers.hpp"

#include <algorithm>
#include <cmath>

#include "common/statistics.hpp"

namespace rdmabench::gate {

std::vector<bool> outliers_among(std::span<const double> losses) {
  constexpr size_t fewest = 5;
  constexpr double least_deviation = 0.01;
  constexpr double deviations = 4;
  std::vector<bool> marks(losses.size());
  if (losses.size() < fewest) return marks;
  const double centre = median(losses);
  std::vector<double> distances;
  for (const double loss : losses) distances.push_back(std::abs(loss - centre));
  const double robust = std::max(deviation_per_mad * median(distances), least_deviation);
  // Among few values that is often too small by chance, so the spread of those near the centre counts too.
  std::vector<double> near(losses.begin(), losses.end());
  std::erase_if(near, [&](double loss) { return std::abs(loss - centre) > deviations * robust; });
  const double limit = centre + deviations * std::max(robust, standard_deviation(near));
  for (size_t index = 0; index < losses.size(); ++index) marks[index] = losses[index] > limit;
  return marks;
}

size_t count_collapses(std::span<const double> losses) {
  const double limit = median(losses) + std::log(3);
  return std::ranges::count_if(losses, [&](double loss) { return loss > limit; });
}

bool are_too_many(const Outliers& outliers, double usual_share, size_t tests) {
  constexpr double false_alarms = 0.025;
  // A third is never taken for chance, however bad the baseline was.
  return 3 * outliers.count > outliers.among ||
         chance_of_at_least(outliers.count, outliers.among, usual_share) <
             false_alarms / static_cast<double>(tests);
}

bool have_become_more(const Outliers& before, const Outliers& after) {
  constexpr double false_alarms = 0.001;
  const double share = static_cast<double>(after.among) / static_cast<double>(before.among + after.among);
  return chance_of_at_least(after.count, before.count + after.count, share) < false_alarms;
}

}  // namespace rdmabench::gate
