#include "tools/search/search.hpp"

#include <algorithm>

#include "tools/search/known_loads.hpp"
#include "tools/search/reducer.hpp"
#include "tools/search/wording.hpp"

namespace rdmabench::search {

void Search::run(const Progress& progress) {
  try {
    progress("measuring the peaks");
    ledger_.set_stage("peaks");
    for (const Load& load : peak_loads(ledger_.space(), loopback_)) ledger_.examine(load);
    ledger_.fit_space_to_peaks();
    progress("trying the published triggers");
    ledger_.set_stage("triggers");
    for (const Load& load : explorer_.first(ledger_.space())) ledger_.examine(load);
    has_tried_triggers_ = true;
    follow_up(progress);
    progress("exploring");
    while (!ledger_.is_nearly_spent()) {
      const auto load = explorer_.next(ledger_, boxes());
      if (!load) break;
      ledger_.set_stage("explore");
      ledger_.examine(*load);
      follow_up(progress);
    }
  } catch (const OutOfBudget&) {
    progress("the budget is used up");
  }
  ledger_.end_replay();
}

std::vector<Box> Search::boxes() const {
  std::vector<Box> found;
  for (const Find& find : finds_) {
    // Rates can still be judged where there are only pauses, but there they would trouble the fabric for nothing.
    if (find.state == Find::State::confirmed && find.symptom != Symptom::tail) found.push_back(find.box());
  }
  return found;
}

std::optional<Symptom> Search::unexplained(const Trial& trial) const {
  const Verdict verdict = ledger_.verdict(trial.load);
  for (const Symptom symptom : verdict.symptoms) {
    const auto explains = [&](const Find& find) {
      if (find.state != Find::State::confirmed || !ledger_.verdict(find.witness).has(symptom)) return false;
      // The thresholds are known only to lie between each edge's two values.
      Box box = find.box();
      for (const Edge& edge : find.edges) {
        if (edge.is_upper()) box.set_high(edge.dim, edge.value_at(edge.outside) - 1);
        if (!edge.is_upper() && is_numeric(edge.dim)) box.set_low(edge.dim, edge.outside[edge.dim] + 1);
      }
      return box.contains(trial.load);
    };
    if (!trial.settled.contains(symptom) && std::ranges::none_of(finds_, explains)) return symptom;
  }
  return std::nullopt;
}

// Later points can show that a condition is missing, or that another anomaly passed for this one.
bool Search::is_in_doubt(const Find& find) const {
  if (find.state != Find::State::confirmed) return false;
  const auto is_news = [&](const Load& load) { return !weighed_.contains(load); };
  for (const Edge& edge : find.edges) {
    if (is_news(edge.outside) && !may_miss_in_caches(edge.outside) && ledger_.verdict(edge.outside).has(find.symptom) &&
        !is_in_any(boxes(), edge.outside) && ledger_.verdict(edge.outside).share < 1.2 * ledger_.verdict(edge.inside).share.value_or(0))
      return true;
  }
  for (const Find& other : finds_) {
    const auto lies_in_other = [&](const Load& load) { return is_news(load) && other.box().contains(load); };
    if (&other > &find && other.state == Find::State::confirmed && other.symptom == find.symptom &&
        (lies_in_other(find.witness) || std::ranges::any_of(find.reach, lies_in_other)))
      return true;
  }
  for (const Trial& trial : ledger_.trials()) {
    if (is_news(trial.load) && contradicts(ledger_, trial.load, find)) return true;
  }
  return false;
}

void Search::follow_up(const Progress& progress) {
  constexpr int most_reviews = 8;
  for (;;) {
    const auto doubted = std::ranges::find_if(finds_, [&](const Find& find) { return is_in_doubt(find); });
    if (doubted != finds_.end() && reviews_++ < most_reviews) {
      Find again{.symptom = doubted->symptom, .witness = doubted->witness};
      weighed_.insert(doubted->reach.begin(), doubted->reach.end());
      weighed_.insert(doubted->witness);
      for (const Edge& edge : doubted->edges) {
        if (ledger_.verdict(edge.outside).has(doubted->symptom)) weighed_.insert(edge.outside);
      }
      finds_.erase(doubted);
      reduce(std::move(again), progress);
      continue;
    }
    // The gravest symptom first, and of those the largest messages, which ordinary costs disturb least.
    std::optional<std::tuple<Symptom, double, Load>> next;
    for (const Trial& trial : ledger_.trials()) {
      const auto symptom = unexplained(trial);
      if (!symptom) continue;
      const std::tuple candidate(*symptom, -trial.load.mean_size(), trial.load);
      next = std::min(next.value_or(candidate), candidate);
    }
    if (!next) return;
    const auto& [symptom, order, load] = *next;
    // A peak may have risen since its one repetition.
    if (ledger_.examine(load).has(symptom)) reduce({.symptom = symptom, .witness = load}, progress);
  }
}

void Search::reduce(Find find, const Progress& progress) {
  const Load suspect = find.witness;
  const Symptom symptom = find.symptom;
  Reducer reducer(ledger_, current_.emplace(std::move(find)), finds_);
  const Reducer::Outcome outcome = reducer.run(peak_loads(ledger_.space(), loopback_));
  std::vector<Load> settled = {suspect};
  if (outcome == Reducer::Outcome::confirmed) {
    current_->state = Find::State::confirmed;
    for (const Trial& trial : ledger_.trials()) {
      if (contradicts(ledger_, trial.load, *current_)) weighed_.insert(trial.load);
    }
    // It replaces any that was only a part of it.
    std::erase_if(finds_, [&](const Find& old) {
      return old.symptom == symptom && old.state == Find::State::confirmed &&
             current_->box().contains(old.witness) && old.box().contains(current_->witness);
    });
    finds_.push_back(*current_);
    // The reduction may have slid into another anomaly, which it will now avoid.
    if (!current_->box().contains(suspect) && retried_.insert(suspect).second) settled.clear();
    progress("found: " + summary_of(*current_, ledger_));
  } else {
    std::ranges::copy(reducer.examined(), std::back_inserter(settled));
  }
  current_.reset();
  for (const Load& load : settled) {
    if (!ledger_.verdict(load).has(symptom)) continue;
    Trial& trial = ledger_.trial(load);
    trial.settled.insert(symptom);
    trial.has_fixed_cost |= outcome == Reducer::Outcome::fixed_cost;
    if (outcome == Reducer::Outcome::not_repeatable && ends_the_point(symptom)) note_intermittent(symptom, load);
  }
}

void Search::note_intermittent(Symptom symptom, const Load& load) {
  const auto same = std::ranges::find_if(finds_, [&](const Find& find) {
    return find.state == Find::State::intermittent && find.symptom == symptom;
  });
  if (same == finds_.end()) {
    finds_.push_back({.symptom = symptom, .witness = load, .state = Find::State::intermittent});
  } else if (same->witness != load && std::ranges::count(same->others, load) == 0) {
    same->others.push_back(load);
  }
}

std::vector<Find> Search::finds() const {
  std::vector<Find> all = finds_;
  std::set<Symptom> listed;
  if (current_ && ends_the_point(current_->symptom)) {
    all.push_back(*current_);
    listed.insert(current_->symptom);
  }
  for (const Trial& trial : ledger_.trials()) {
    const auto symptom = unexplained(trial);
    if (symptom && ends_the_point(*symptom) && listed.insert(*symptom).second)
      all.push_back({.symptom = *symptom, .witness = trial.load});
  }
  return all;
}

std::vector<Load> Search::open_suspects() const {
  std::vector<Load> loads;
  for (const Trial& trial : ledger_.trials()) {
    if (unexplained(trial)) loads.push_back(trial.load);
  }
  return loads;
}

}  // namespace rdmabench::search
