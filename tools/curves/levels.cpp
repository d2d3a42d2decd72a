#include "tools/curves/levels.hpp"

#include <algorithm>
#include <cmath>

#include "common/statistics.hpp"

namespace rdmabench {
namespace {

// What falls after the best point is the curve's shape, and no noise.
Curve up_to_best(const Curve& rates) {
  const std::vector<double> values = undisturbed_values(rates, Better::higher);
  return {rates.begin(), rates.begin() + (std::ranges::max_element(values) - values.begin()) + 1};
}

double noise_of_either_direction(Curve curve, Better better) {
  const double rising = relative_noise(curve, better);
  std::ranges::reverse(curve);
  return std::min(rising, relative_noise(curve, better));
}

}  // namespace

std::optional<Plateau> find_plateau(const Curve& rates, double share) {
  if (rates.empty()) return std::nullopt;
  const Curve ascent = up_to_best(rates);
  const std::vector<double> values = undisturbed_values(ascent, Better::higher);
  // The best of several noisy values is too high by about a standard error.
  const double allowance = std::min(relative_noise(ascent, Better::higher), share);
  const double enough = values.back() * (1 - share - allowance);
  size_t first = 0;
  while (values[first] < enough) ++first;
  return Plateau{{ascent[first == 0 ? 0 : first - 1].x, ascent[first].x}, values.back()};
}

bool has_levelled(const Curve& rates, size_t points, double share) {
  if (rates.size() <= points) return false;
  const std::vector<double> values = undisturbed_values(rates, Better::higher);
  const double earlier = std::ranges::max(std::span(values).first(values.size() - points));
  return std::ranges::max(values) <= earlier * (1 + share);
}

std::optional<Crossing> find_crossing(const Curve& rates, double level) {
  const std::vector<double> values = undisturbed_values(rates, Better::higher);
  // A disturbed point reads low, so the first to reach the level is believed.
  const auto found = std::ranges::find_if(values, [&](double value) { return value >= level; });
  if (found == values.end()) return std::nullopt;
  const auto index = static_cast<size_t>(found - values.begin());
  const int64_t high = rates[index].x;
  if (index == 0) return Crossing{{high, high}, static_cast<double>(high)};
  const int64_t low = rates[index - 1].x;
  const double part = std::log(level / values[index - 1]) / std::log(values[index] / values[index - 1]);
  const double span = static_cast<double>(high) / static_cast<double>(low);
  return Crossing{{low, high}, static_cast<double>(low) * std::pow(span, part)};
}

std::optional<Advantage> find_advantage(const Curve& of, const Curve& over, Better better, double share) {
  std::vector<int64_t> places;
  std::vector<double> gains;
  for (const CurvePoint& point : of) {
    const auto other = std::ranges::find(over, point.x, &CurvePoint::x);
    if (other == over.end()) continue;
    const double ratio = undisturbed(point.samples, better) / undisturbed(other->samples, better);
    places.push_back(point.x);
    gains.push_back(better == Better::higher ? ratio - 1 : 1 - ratio);
  }
  const double noise =
      std::hypot(noise_of_either_direction(of, better), noise_of_either_direction(over, better));
  const double margin = std::max(share, 2 * noise);

  // Each x votes, so that one disturbed point neither ends the advantage nor extends it.
  size_t count = 0;
  int best_lead = 0;
  int lead = 0;
  for (size_t index = 0; index < gains.size(); ++index) {
    lead += gains[index] > margin ? 1 : -1;
    if (lead <= best_lead) continue;
    best_lead = lead;
    count = index + 1;
  }
  if (best_lead < 2) return std::nullopt;
  return Advantage{{places[count - 1], places[std::min(count, places.size() - 1)]},
                   median(std::span(gains).first(count))};
}

}  // namespace rdmabench
