#include "tools/compare/launch_noise.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "common/statistics.hpp"

namespace rdmabench::gate {
namespace {

double common_shift(std::span<const Shift> shifts, double tolerance) {
  // Among fewer, a few real changes could be the median.
  constexpr size_t fewest = 20;
  if (shifts.size() < fewest) return 0;
  std::vector<double> losses;
  for (const Shift& shift : shifts) losses.push_back(shift.loss);
  const double middle = median(losses);
  return middle < tolerance ? middle : 0;
}

// Noise goes both ways and a real change one way, so the calmer side shows the noise.
double first_guess(std::span<const Shift> shifts, double centre) {
  constexpr size_t fewest_on_a_side = 2;
  std::vector<double> worse;
  std::vector<double> better;
  for (const Shift& shift : shifts)
    (shift.loss > centre ? worse : better).push_back(std::abs(shift.loss - centre));
  if (std::min(worse.size(), better.size()) < fewest_on_a_side) return 0;
  return deviation_per_mad * std::min(median(worse), median(better));
}

}  // namespace

std::optional<Spread> learn_launch_noise(std::span<const Shift> shifts, double tolerance) {
  constexpr size_t fewest_points = 8;
  constexpr double farthest = 4;
  if (shifts.size() < fewest_points) return std::nullopt;
  const double centre = common_shift(shifts, tolerance);
  const double guess = std::pow(first_guess(shifts, centre), 2);
  if (guess == 0) return Spread{};
  // Each square less its own variance estimates the noise, and is weighed by how precisely.
  double sum = 0;
  double weights = 0;
  double freedom = 0;
  double by_chance = 0;
  for (const Shift& shift : shifts) {
    const double square = std::pow(shift.loss - centre, 2);
    if (square > farthest * farthest * std::max(guess, shift.variance)) continue;
    const double weight = std::pow(guess + shift.variance, -2);
    sum += weight * (square - shift.variance);
    weights += weight;
    by_chance += 2 * std::pow(weight * shift.variance, 2);
    ++freedom;
  }
  if (sum <= 2 * std::sqrt(by_chance)) return Spread{};
  return Spread{sum / weights, freedom};
}

std::optional<Spread> noise_of_group(const std::optional<Spread>& own, const std::optional<Spread>& of_all) {
  if (!own || !of_all) return own ? own : of_all;
  const bool is_noisier = own->variance > 1.5 * of_all->variance;
  const bool is_calmer = own->variance > 0 && own->variance < of_all->variance / 6;
  return is_noisier || is_calmer ? own : of_all;
}

}  // namespace rdmabench::gate
