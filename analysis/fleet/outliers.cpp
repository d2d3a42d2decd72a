#include "analysis/fleet/outliers.hpp"

#include <algorithm>
#include <cmath>

#include "common/statistics.hpp"

namespace rdmabench::fleet {
namespace {

// Worse than the median by the margin, and by 3.5 deviations as the MAD estimates them. The margin also keeps
// a MAD of zero from making every difference count. In logarithms, so that a wide spread cannot push the
// limit of a rate below zero.
double limit_among(std::vector<double> values, double margin, bool higher_is_better) {
  constexpr double deviations = 3.5;
  constexpr double deviation_per_mad = 1.4826;
  const double centre = median(values);
  for (double& value : values) value = std::abs(std::log(value / centre));
  const double reach = std::max(deviations * deviation_per_mad * median(values),
                                std::abs(std::log1p(higher_is_better ? -margin : margin)));
  return centre * std::exp(higher_is_better ? -reach : reach);
}

}  // namespace

void Readings::add(Reading reading) {
  for (const size_t node : {reading.pair.first, reading.pair.second}) of_node.at(node).push_back(all.size());
  all.push_back(std::move(reading));
}

Outliers::Outliers(const Nodes& nodes, const std::vector<Quantity>& quantities, const Readings& readings,
                   double margin, const std::set<size_t>& in_doubt)
    : quantities_(quantities), norms_of_(nodes.size()) {
  std::map<std::string, std::vector<size_t>> models;
  for (size_t node = 0; node < nodes.size(); ++node) models[nodes[node].model()].push_back(node);
  // In a small fleet two bad nodes can spoil half of all medians, and so hide themselves. A node is bad with
  // even its best partner, which shows whom to leave out of the medians.
  std::optional<std::vector<bool>> shunned;
  for (int pass = 0; pass < 2; ++pass) {
    figures_.assign(nodes.size(), {});
    works_.assign(nodes.size(), false);
    complaints_.assign(nodes.size(), {});
    for (size_t node = 0; node < nodes.size(); ++node) take_figures(node, readings, shunned);
    for (const auto& [model, members] : models) {
      std::vector<Norm>& norms = norms_[model] = {};
      for (size_t quantity = 0; quantity < quantities.size(); ++quantity) {
        norms.push_back(find_norm(members, quantity, readings, margin, in_doubt));
        for (const size_t node : members) {
          if (is_beyond(figure(node, quantity), norms.back().limit, quantity))
            complaints_[node].emplace_back(quantity);
        }
      }
      for (const size_t node : members) norms_of_[node] = &norms;
    }
    shunned.emplace();
    for (size_t node = 0; node < nodes.size(); ++node) shunned->push_back(!is_good(node));
  }
}

void Outliers::take_figures(size_t node, const Readings& readings,
                            const std::optional<std::vector<bool>>& shunned) {
  std::vector<const Reading*> own;
  for (const size_t index : readings.of_node[node]) {
    if (readings.all[index].pair.purpose == Pair::Purpose::scan) own.push_back(&readings.all[index]);
  }
  const auto is_shunned = [&](const Reading* reading) {
    return shunned && shunned->at(reading->pair.other(node));
  };
  if (!std::ranges::all_of(own, is_shunned)) std::erase_if(own, is_shunned);
  const size_t failed =
      std::ranges::count_if(own, [](const Reading* reading) { return reading->failure.has_value(); });
  works_[node] = failed < own.size();
  if (shunned && 2 * failed > own.size()) complaints_[node].emplace_back();
  for (size_t quantity = 0; quantity < quantities_.size(); ++quantity) {
    std::vector<double> best_first;
    for (const Reading* reading : own) {
      if (reading->values[quantity] > 0) best_first.push_back(*reading->values[quantity]);
    }
    std::ranges::sort(best_first);
    if (quantities_[quantity].higher_is_better) std::ranges::reverse(best_first);
    // Of two in the middle the better, since a bad partner only ever makes a figure worse.
    figures_[node].push_back(best_first.empty()
                                 ? std::nullopt
                                 : std::optional(best_first[shunned ? (best_first.size() - 1) / 2 : 0]));
  }
}

Norm Outliers::find_norm(const std::vector<size_t>& members, size_t quantity, const Readings& readings,
                         double margin, const std::set<size_t>& in_doubt) const {
  Norm norm;
  std::vector<double> of_nodes;
  std::vector<double> of_paths;
  for (const size_t node : members) {
    if (!figure(node, quantity)) continue;
    ++norm.nodes;
    if (in_doubt.contains(node)) continue;
    of_nodes.push_back(*figure(node, quantity));
    for (const size_t index : readings.of_node[node]) {
      const Reading& reading = readings.all[index];
      if (reading.pair.purpose == Pair::Purpose::scan && reading.values[quantity] > 0)
        of_paths.push_back(*reading.values[quantity]);
    }
  }
  if (of_nodes.empty()) return norm;
  norm.median = median(of_nodes);
  if (norm.nodes < fewest_to_judge) return norm;
  norm.limit = limit_among(std::move(of_nodes), margin, quantities_[quantity].higher_is_better);
  norm.path_limit = limit_among(std::move(of_paths), margin, quantities_[quantity].higher_is_better);
  return norm;
}

bool Outliers::is_beyond(std::optional<double> value, std::optional<double> limit, size_t quantity) const {
  return value && limit && (quantities_[quantity].higher_is_better ? *value < *limit : *value > *limit);
}

bool Outliers::bears_out(const Reading& reading, size_t node, Complaint complaint) const {
  if (reading.failure) return true;
  return complaint && is_beyond(reading.values[*complaint], norm(node, *complaint).limit, *complaint);
}

std::vector<Complaint> Outliers::complaints_about_path(const Reading& reading) const {
  if (reading.failure) return {std::nullopt};
  std::vector<Complaint> found;
  for (size_t quantity = 0; quantity < quantities_.size(); ++quantity) {
    const auto is_slow_for = [&](size_t node) {
      return is_beyond(reading.values[quantity], norm(node, quantity).path_limit, quantity);
    };
    if (is_slow_for(reading.pair.first) && is_slow_for(reading.pair.second)) found.emplace_back(quantity);
  }
  return found;
}

}  // namespace rdmabench::fleet
