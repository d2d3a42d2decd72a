#include "tools/search/search.hpp"

#include <algorithm>

#include "common/json.hpp"
#include "tools/search/challenge.hpp"
#include "tools/search/known_loads.hpp"
#include "tools/search/reducer.hpp"
#include "tools/search/wording.hpp"

namespace rdmabench::search {

void Search::run(const Progress& progress) {
  try {
    progress("measuring the peak rates");
    ledger_.set_stage("peaks");
    for (const Load& load : peak_loads(ledger_.space())) ledger_.examine(load);
    ledger_.fit_space_to_peaks();
    progress("trying workloads that have troubled other NICs");
    ledger_.set_stage("triggers");
    for (const Load& load : explorer_.first(ledger_.space())) try_out(load);
    has_tried_triggers_ = true;
    follow_up(progress);
    progress("exploring");
    while (!ledger_.is_nearly_spent()) {
      const auto load = explorer_.next(ledger_, boxes());
      if (!load) break;
      ledger_.set_stage("explore");
      try_out(*load);
      follow_up(progress);
    }
  } catch (const OutOfBudget&) {
    progress("the budget is used up");
  }
  ledger_.end_replay();
}

// Where the CPU cannot keep up, the same load with larger messages can still be judged.
void Search::try_out(const Load& load) {
  const Verdict verdict = ledger_.examine(load);
  if (verdict.excuse != Excuse::cpu) return;
  Load larger = load;
  while (ledger_.peaks().link_seconds(larger) < 2 * verdict.seconds &&
         ledger_.space().has(larger.with(Dim::size, 2 * larger[Dim::size])))
    larger[Dim::size] *= 2;
  if (ledger_.peaks().link_seconds(larger) > verdict.seconds && !is_in_any(boxes(), larger))
    ledger_.examine(larger);
}

std::vector<Box> Search::boxes() const {
  std::vector<Box> found;
  for (const Find& find : finds_) {
    // A long tail hides nothing else, and troubles nobody.
    if (find.state == Find::State::confirmed && find.symptom != Symptom::tail)
      found.push_back(find.widest_box());
  }
  return found;
}

std::optional<Symptom> Search::unexplained(const Trial& trial) const {
  for (const Symptom symptom : ledger_.verdict(trial.load).symptoms) {
    if (trial.settled.contains(symptom)) continue;
    const auto explains = [&](const Find& find) {
      if (find.state != Find::State::confirmed || !find.widest_box().contains(trial.load)) return false;
      if (!ledger_.verdict(find.witness).has(symptom)) return false;
      // A worse anomaly may lie within this one.
      constexpr double much_worse = 1.5;
      return symptom != Symptom::slow || find.is_fixed_cost || may_miss_in_caches(trial.load) ||
             much_worse * ledger_.verdict(trial.load).share.value_or(0) >= find.share(ledger_);
    };
    if (std::ranges::none_of(finds_, explains)) return symptom;
  }
  return std::nullopt;
}

// What was judged by a peak that has since risen is judged again, mostly from the readings that there are.
void Search::watch_the_peaks() {
  constexpr double notable = 1.2;
  const Peaks& peaks = ledger_.peaks();
  const std::array<double, 5> now = {peaks.bytes_per_second(false), peaks.bytes_per_second(true),
                                     1 / peaks.request_seconds(1, false),
                                     1 / peaks.request_seconds(ledger_.space().highest(Dim::postlist), false),
                                     1 / (peaks.round_trip_seconds() + peaks.request_seconds(1, false))};
  if (std::ranges::equal(now, peaks_, [](double one, double before) { return !(one > notable * before); }))
    return;
  peaks_ = now;
  for (Find& find : finds_) find.is_in_doubt |= find.symptom == Symptom::slow;
  for (const Trial& trial : ledger_.trials()) {
    if (!may_miss_in_caches(trial.load)) ledger_.trial(trial.load).settled.erase(Symptom::slow);
  }
}

// Reduces a find again if later points say that a condition is missing. Returns whether there was one.
bool Search::review(const Progress& progress) {
  constexpr int most_reviews = 3;
  for (auto find = finds_.begin(); find != finds_.end(); ++find) {
    if (find->state != Find::State::confirmed || find->reviews >= most_reviews) continue;
    const auto is_news = [&](const Trial& trial) { return contradicts(ledger_, trial.load, *find); };
    const auto later = ledger_.trials().begin() + static_cast<ptrdiff_t>(find->points_then);
    if (!find->is_in_doubt && std::none_of(later, ledger_.trials().end(), is_news)) continue;
    reviewed_ = *find;
    finds_.erase(find);
    reduce({.symptom = reviewed_->symptom,
            .witness = reviewed_->witness,
            .reviews = reviewed_->reviews + 1,
            .is_fixed_cost = reviewed_->is_fixed_cost},
           progress);
    return true;
  }
  return false;
}

void Search::follow_up(const Progress& progress) {
  for (;;) {
    watch_the_peaks();
    if (review(progress)) continue;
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

void Search::keep(Find find, const Progress& progress) {
  find.state = Find::State::confirmed;
  find.points_then = ledger_.trials().size();
  const Box box = find.box();
  const auto is_same = [&](const Find& old) {
    return old.symptom == find.symptom && conditions_of(old) == conditions_of(find);
  };
  if (std::ranges::any_of(finds_, is_same)) return;
  if (!reviewed_ || conditions_of(*reviewed_) != conditions_of(find)) {
    progress((reviewed_ ? "revised: " : "found: ") + summary_of(find, ledger_));
    // The new one may have passed for an older one, or been in its way.
    const auto is_inside = [&](const Load& load) { return box.contains(load); };
    for (Find& old : finds_) {
      old.is_in_doubt |= old.symptom == find.symptom && (old.is_loose() || is_inside(old.witness) ||
                                                         std::ranges::any_of(old.reach, is_inside));
    }
  }
  finds_.push_back(std::move(find));
}

void Search::reduce(Find find, const Progress& progress) {
  const Load suspect = find.witness;
  const Symptom symptom = find.symptom;
  Reducer reducer(ledger_, current_.emplace(std::move(find)), finds_);
  const Reducer::Outcome outcome = reducer.run();
  std::vector<Load> settled = {suspect};
  if (outcome == Reducer::Outcome::confirmed) {
    // The reduction may have slid into another anomaly, which it will now avoid.
    if (!current_->box().contains(suspect) && retried_.insert(suspect).second) settled.clear();
    keep(*current_, progress);
  } else if (reviewed_ && outcome == Reducer::Outcome::not_repeatable &&
             ledger_.verdict(suspect).has(symptom)) {
    // A review that fails takes nothing from what was confirmed.
    reviewed_->reviews = current_->reviews;
    reviewed_->is_in_doubt = false;
    keep(*reviewed_, progress);
  } else if (outcome != Reducer::Outcome::known) {
    std::ranges::copy(reducer.examined(), std::back_inserter(settled));
  }
  current_.reset();
  reviewed_.reset();
  for (const Load& load : settled) {
    if (!ledger_.verdict(load).has(symptom)) continue;
    Trial& trial = ledger_.trial(load);
    trial.settled.insert(symptom);
    trial.has_fixed_cost |= outcome == Reducer::Outcome::fixed_cost;
    if (outcome == Reducer::Outcome::not_repeatable && ends_the_point(symptom))
      note_intermittent(symptom, load);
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
  if (reviewed_) {
    all.push_back(*reviewed_);
    listed.insert(reviewed_->symptom);
  } else if (current_ && ends_the_point(current_->symptom)) {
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
