#include "tools/characterize/sweep.hpp"

#include <algorithm>

namespace rdmabench::characterize {

Sweep::SpecAt along(const Spec& base, const std::string& axis) {
  return [base, axis](int64_t place) { return base.with(axis, place); };
}

Sweep::Sweep(Lab& lab, SpecAt spec_at, TimingAt timing_at)
    : lab_(&lab), spec_at_(std::move(spec_at)), timing_at_(std::move(timing_at)) {}

Sweep::Sweep(Lab& lab, const Spec& base, const std::string& axis) : Sweep(lab, along(base, axis)) {}

Trial& Sweep::enter(int64_t place) {
  Trial*& trial = trials_[place];
  if (trial == nullptr)
    trial = &lab_->enter(spec_at_(place), timing_at_ ? timing_at_(place) : lab_->timing());
  return *trial;
}

bool Sweep::measure(const std::vector<int64_t>& places, size_t repetitions) {
  std::vector<Trial*> trials;
  trials.reserve(places.size());
  for (const int64_t place : places) trials.push_back(&enter(place));
  return lab_->measure(trials, repetitions);
}

bool Sweep::climb(const std::vector<int64_t>& places, Figure figure,
                  const std::function<bool(const Curve&)>& enough) {
  Curve climbed;
  for (const int64_t place : places) {
    if (!measure({place}, glance)) return !enter(place).can_run();
    climbed.push_back({place, at(place)->samples(figure)});
    if (enough && enough(climbed)) break;
  }
  return true;
}

void Sweep::narrow(const std::function<std::optional<Bracket>()>& locate, double resolution) {
  // Noise can move a bracket about for ever.
  constexpr int most_moves = 24;
  for (int move = 0; move < most_moves; ++move) {
    const auto bracket = locate();
    if (!bracket) return;
    const size_t attempts_before = lab_->attempts();
    if (const auto middle = bracket->middle(resolution)) {
      measure({*middle}, glance);
      forget_if_unmeasured(*middle);
    } else {
      measure({bracket->low, bracket->high}, decisive);
    }
    if (lab_->attempts() == attempts_before) return;
  }
}

Curve Sweep::curve(Figure figure) const {
  Curve curve;
  for (const auto& [place, trial] : trials_) {
    if (trial->has_figures()) curve.push_back({place, trial->samples(figure)});
  }
  return curve;
}

const Trial* Sweep::at(int64_t place) const {
  const auto found = trials_.find(place);
  return found != trials_.end() && found->second->has_figures() ? found->second : nullptr;
}

const Trial* Sweep::best(Figure rate) const {
  const Trial* best = nullptr;
  for (const auto& [place, trial] : trials_) {
    if (trial->has_figures() && (best == nullptr || trial->value(rate) > best->value(rate))) best = trial;
  }
  return best;
}

std::vector<std::string> Sweep::names() const {
  std::vector<std::string> names;
  for (const auto& [place, trial] : trials_) {
    if (trial->has_figures()) names.push_back(trial->result.name);
  }
  return names;
}

void Sweep::forget_if_unmeasured(int64_t place) {
  if (const Trial& trial = enter(place); trial.can_run() && !trial.has_figures()) trials_.erase(place);
}

std::optional<std::string> Sweep::obstacle() const {
  if (trials_.empty()) return out_of_time;
  for (const auto& [place, trial] : trials_) {
    if (!trial->has_figures()) return why_unmeasured(trial);
  }
  return std::nullopt;
}

std::vector<int64_t> geometric_series(int64_t first, int64_t last, int64_t factor) {
  std::vector<int64_t> series;
  for (int64_t value = first; value <= last; value *= factor) series.push_back(value);
  return series;
}

std::string why_unmeasured(const Trial* trial) {
  if (trial == nullptr || trial->can_run()) return out_of_time;
  return (trial->result.status == Status::failed ? "a point failed: " : "") +
         trial->result.reason.value_or("");
}

}  // namespace rdmabench::characterize
