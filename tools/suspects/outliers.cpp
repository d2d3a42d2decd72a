#include "tools/suspects/outliers.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "common/statistics.hpp"

namespace rdmabench::fleet {
namespace {

// The part of a sorted list that lies so far along it.
double at_share(std::span<const double> sorted, double share) {
  return sorted[static_cast<size_t>(share * static_cast<double>(sorted.size() - 1))];
}

// In logarithms, so that a wide spread cannot push the limit of a rate below zero.
double median_deviation(std::span<const double> sorted) {
  std::vector<double> deviations;
  for (const double value : sorted) deviations.push_back(std::abs(std::log(value / at_share(sorted, 0.5))));
  std::ranges::sort(deviations);
  return at_share(deviations, 0.5);
}

void put_best_first(std::vector<double>& values, const Quantity& quantity) {
  std::ranges::sort(values, [&](double one, double other) { return quantity.is_worse(other, one); });
}

double worse_by(double share, double value, const Quantity& quantity) {
  return value * (quantity.higher_is_better ? 1 - share : 1 + share);
}

// A pair is slow if it is worse than the median good pair by the margin, and than their worse quartile by
// three deviations. Good pairs may fall in two sets, one more switches apart than the other. So the deviation
// is also estimated from the worse half alone, and the smaller estimate counts.
void set_edge(Norm& norm, std::vector<double> pairs, const Quantity& quantity, double margin) {
  constexpr double deviation_per_mad_of_half = 2.5;
  put_best_first(pairs, quantity);
  norm.best = median(pairs);
  norm.noise =
      3 * std::min(deviation_per_mad * median_deviation(pairs),
                   deviation_per_mad_of_half * median_deviation(std::span(pairs).subspan(pairs.size() / 2)));
  const double by_noise =
      at_share(pairs, 0.75) * std::exp(quantity.higher_is_better ? -norm.noise : norm.noise);
  norm.edge = worse_by(margin, norm.best, quantity);
  if (quantity.is_worse(by_noise, norm.edge)) norm.edge = by_noise;
  norm.meets_bound = norm.bound && !quantity.is_worse(norm.best, norm.bound->value);
  if (!norm.meets_bound) return;
  // A fleet that only just reaches its link must not lose the nodes that only just do not.
  const double cap = norm.bound->given ? norm.bound->value : worse_by(margin, norm.bound->value, quantity);
  if (quantity.is_worse(norm.edge, cap)) norm.edge = cap;
}

Group members_of(const std::vector<Group>& rails) {
  Group members;
  for (const Group& rail : rails) members.insert(members.end(), rail.begin(), rail.end());
  return members;
}

}  // namespace

Outliers::Outliers(const Nodes& nodes, const std::vector<Group>& groups,
                   const std::vector<Quantity>& quantities, const Readings& readings,
                   const ScanOptions& options)
    : quantities_(quantities),
      readings_(readings),
      options_(options),
      standings_(nodes.size(), std::vector<Standing>(quantities.size())) {
  for (size_t node = 0; node < nodes.size(); ++node) {
    Model& model = models_[nodes[node].model()];
    model.members.push_back(node);
    model_of_.push_back(&model);
    works_.push_back(std::ranges::any_of(readings.of_node[node],
                                         [&](size_t index) { return !readings.all[index].is_broken(); }));
  }
  std::vector<size_t> group_of(nodes.size(), groups.size());
  for (size_t group = 0; group < groups.size(); ++group) {
    for (const size_t node : groups[group]) group_of[node] = group;
  }
  for (size_t node = 0; node < nodes.size(); ++node) {
    gather(node);
    fails_.push_back(mostly_fails(node));
  }
  for (auto& [name, model] : models_) {
    std::map<size_t, Group> by_group;
    for (const size_t node : model.members) by_group[group_of[node]].push_back(node);
    std::vector<Group> rails;
    rails.reserve(by_group.size());
    for (auto& [group, members] : by_group) rails.push_back(std::move(members));
    judge_model(nodes, model, rails);
  }
}

void Outliers::gather(size_t node) {
  for (size_t quantity = 0; quantity < quantities_.size(); ++quantity) {
    auto& own = standings_[node][quantity].readings;
    for (const size_t index : readings_.of_node[node]) {
      if (const auto value = readings_.all[index].values[quantity]; value > 0)
        own.emplace_back(*value, index);
    }
    const auto is_foreign = [&](const auto& entry) {
      return model_of_[readings_.all[entry.second].pair.other(node)] != model_of_[node];
    };
    if (!std::ranges::all_of(own, is_foreign)) std::erase_if(own, is_foreign);
    std::ranges::sort(own);
    if (quantities_[quantity].higher_is_better) std::ranges::reverse(own);
  }
}

bool Outliers::mostly_fails(size_t node) const {
  if (!works_[node]) return !readings_.of_node[node].empty();
  int balance = 0;
  for (const size_t index : readings_.of_node[node]) {
    const Reading& reading = readings_.all[index];
    if (works_[reading.pair.other(node)]) balance += reading.is_broken() ? 1 : -1;
  }
  return balance > 0;
}

void Outliers::judge_model(const Nodes& nodes, Model& model, const std::vector<Group>& rails) {
  bool has_good_ones = false;
  for (size_t index = 0; index < quantities_.size(); ++index) {
    const Quantity& quantity = quantities_[index];
    model.norms.push_back(
        fit(rails, index, bound_for(nodes, readings_, model.members, quantity, options_.limits)));
    has_good_ones |= quantity.higher_is_better && model.norms.back().meets_bound;
  }
  for (size_t quantity = 0; quantity < quantities_.size(); ++quantity) {
    Norm& norm = model.norms[quantity];
    if (norm.best == 0) continue;
    // A handful of messages between two or three nodes is too little to call one of them slow.
    if (quantities_[quantity].is_brief && norm.nodes < fewest_with_a_bound && norm.bound &&
        !norm.bound->given) {
      norm.bound.reset();
      norm.meets_bound = false;
    }
    std::set<std::string> machines;
    for (const size_t node : model.members) {
      if (figure(node, quantity)) machines.insert(nodes[node].machine());
    }
    norm.has_peers = machines.size() >= fewest_hosts &&
                     norm.nodes >= (has_good_ones ? fewest_with_a_bound : fewest_to_judge);
    if (norm.meets_bound && norm.bound->given && norm.nodes < fewest_to_judge) {
      norm.has_peers = false;
      norm.edge = norm.bound->value;
      sort_out(model.members, quantity, norm);
    }
    if (!norm.has_peers && !norm.meets_bound && norm.nodes < fewest_to_judge) continue;
    norm.limit = norm.edge;
    find_slow_rails(rails, quantity, norm);
  }
}

void Outliers::find_slow_rails(const std::vector<Group>& rails, size_t quantity, const Norm& of_model) {
  for (const Group& rail : rails) {
    const auto has_figure = [&](size_t node) { return figure(node, quantity).has_value(); };
    const auto reaches_limit = [&](size_t node) {
      return has_figure(node) && !quantities_[quantity].is_worse(*figure(node, quantity), of_model.edge);
    };
    if (std::ranges::count_if(rail, has_figure) < 2 || std::ranges::any_of(rail, reaches_limit)) continue;
    Norm own = fit({rail}, quantity, std::nullopt);
    own.limit = own.edge;
    for (const size_t node : rail) standings_[node][quantity].slow_rail = slow_rails_.size();
    slow_rails_.push_back({rail, quantity, own});
  }
}

// The median breaks down once half are bad. But a partner can only make a figure worse, so the nodes whose
// best pair is near the top are good, and the pairs among those show what is usual.
Norm Outliers::fit(const std::vector<Group>& rails, size_t quantity, const std::optional<Bound>& bound) {
  Norm norm{.bound = bound};
  const auto top = top_of(rails, quantity);
  const Group members = members_of(rails);
  const Quantity& measure = quantities_[quantity];
  for (const size_t node : members) {
    Standing& standing = standings_[node][quantity];
    standing.is_good =
        top && !standing.readings.empty() &&
        !measure.is_worse(standing.readings.front().first, worse_by(options_.margin, *top, measure));
  }
  for (int pass = 0; pass < 2; ++pass) {
    std::vector<double> pairs = good_pairs(members, quantity);
    if (pairs.empty() && top) pairs = {*top};
    if (!pairs.empty()) set_edge(norm, std::move(pairs), measure, options_.margin);
    sort_out(members, quantity, norm);
  }
  return norm;
}

// The middle of the best quarter, on the best rail.
std::optional<double> Outliers::top_of(const std::vector<Group>& rails, size_t quantity) const {
  std::optional<double> top;
  for (const bool asks_the_doubted : {false, true}) {
    for (const Group& rail : rails) {
      std::vector<double> bests;
      for (const size_t node : rail) {
        const auto& own = standings_[node][quantity].readings;
        if (!own.empty() && (asks_the_doubted || !options_.only.contains(node)))
          bests.push_back(own.front().first);
      }
      if (bests.empty()) continue;
      put_best_first(bests, quantities_[quantity]);
      const double own = bests[bests.size() / 8];
      if (!top || quantities_[quantity].is_worse(*top, own)) top = own;
    }
    if (top) break;
  }
  return top;
}

std::vector<double> Outliers::good_pairs(const Group& members, size_t quantity) const {
  const auto has_a_say = [&](size_t node) {
    return standings_[node][quantity].is_good && !options_.only.contains(node);
  };
  std::vector<double> values;
  for (const size_t node : members) {
    if (!has_a_say(node)) continue;
    for (const auto& [value, index] : standings_[node][quantity].readings) {
      const Pair& pair = readings_.all[index].pair;
      const bool is_foreign = model_of_[pair.other(node)] != model_of_[node];
      if (pair.purpose != Pair::Purpose::recheck &&
          (is_foreign || (pair.first == node && has_a_say(pair.second))))
        values.push_back(value);
    }
  }
  return values;
}

// Takes each member's figure, and from it who is good.
void Outliers::sort_out(const Group& members, size_t quantity, Norm& norm) {
  std::vector<double> figures;
  for (const size_t node : members) {
    Standing& standing = standings_[node][quantity];
    if (standing.readings.empty()) continue;
    std::vector<double> best_first;
    for (const auto& [value, index] : standing.readings) {
      if (standings_[readings_.all[index].pair.other(node)][quantity].is_good) best_first.push_back(value);
    }
    // Of two in the middle the better, since a bad path only ever makes a figure worse.
    standing.figure = best_first.empty() ? standing.readings.front().first : at_share(best_first, 0.5);
    figures.push_back(*standing.figure);
  }
  if (figures.empty()) return;
  size_t slow = 0;
  for (const size_t node : members) {
    Standing& standing = standings_[node][quantity];
    standing.is_good = standing.figure && !quantities_[quantity].is_worse(*standing.figure, norm.edge);
    slow += standing.figure && !standing.is_good ? 1 : 0;
  }
  norm.nodes = figures.size();
  norm.median = median(figures);
  norm.slow_share = static_cast<double>(slow) / static_cast<double>(norm.nodes);
}

const Norm& Outliers::norm(size_t node, size_t quantity) const {
  const auto rail = standings_[node][quantity].slow_rail;
  return rail ? slow_rails_[*rail].norm : model_norm(node, quantity);
}

bool Outliers::is_good(size_t node, Complaint in) const {
  return works_[node] && !fails_[node] && (!in || standings_[node][*in].is_good);
}

std::vector<Complaint> Outliers::complaints(size_t node) const {
  std::vector<Complaint> found;
  if (fails_[node]) found.emplace_back();
  for (size_t quantity = 0; quantity < quantities_.size(); ++quantity) {
    const Standing& standing = standings_[node][quantity];
    if (standing.figure && !standing.is_good && norm(node, quantity).limit) found.emplace_back(quantity);
  }
  return found;
}

std::optional<bool> Outliers::bears_out(const Reading& reading, size_t node, Complaint complaint) const {
  if (!complaint) return reading.is_broken();
  const auto value = reading.values[*complaint];
  const auto limit = norm(node, *complaint).limit;
  if (!value || !limit) return std::nullopt;
  return quantities_[*complaint].is_worse(*value, *limit);
}

std::vector<Complaint> Outliers::complaints_about_path(const Reading& reading) const {
  if (reading.failure) return {std::nullopt};
  std::vector<Complaint> found;
  for (size_t quantity = 0; quantity < quantities_.size(); ++quantity) {
    const auto is_slow_for = [&](size_t node) { return bears_out(reading, node, quantity).value_or(false); };
    if (is_slow_for(reading.pair.first) && is_slow_for(reading.pair.second)) found.emplace_back(quantity);
  }
  return found;
}

}  // namespace rdmabench::fleet
