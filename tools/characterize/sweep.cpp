#include "tools/characterize/sweep.hpp"

#include <algorithm>

#include "tools/curves/levels.hpp"

namespace rdmabench::characterize {

Sweep::SpecAt along(const Spec& base, const std::string& axis) {
  return [base, axis](int64_t place) { return base.with(axis, place); };
}

Sweep::Sweep(Scheduler& scheduler, SpecAt spec_at, TimingAt timing_at)
    : scheduler_(&scheduler), spec_at_(std::move(spec_at)), timing_at_(std::move(timing_at)) {}

Sweep::Sweep(Scheduler& scheduler, const Spec& base, const std::string& axis)
    : Sweep(scheduler, along(base, axis)) {}

Trial& Sweep::enter(int64_t place) {
  Trial*& trial = trials_[place];
  if (trial == nullptr)
    trial = &scheduler_->enter(spec_at_(place), timing_at_ ? timing_at_(place) : scheduler_->timing());
  return *trial;
}

bool Sweep::measure(const std::vector<int64_t>& places, size_t repetitions) {
  std::vector<Trial*> trials;
  trials.reserve(places.size());
  for (const int64_t place : places) trials.push_back(&enter(place));
  return scheduler_->measure(trials, repetitions);
}

bool Sweep::climb(const std::vector<int64_t>& places, Statistic statistic,
                  const std::function<bool(const Curve&)>& enough) {
  Curve climbed;
  for (const int64_t place : places) {
    if (!measure({place}, glance)) return !enter(place).can_run();
    climbed.push_back({place, at(place)->samples(statistic)});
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
    const size_t attempts_before = scheduler_->attempts();
    if (const auto middle = bracket->middle(resolution)) {
      measure({*middle}, glance);
      forget_if_unmeasured(*middle);
    } else {
      measure({bracket->low, bracket->high}, decisive);
    }
    if (scheduler_->attempts() == attempts_before) return;
  }
}

Curve Sweep::curve(Statistic statistic) const {
  Curve curve;
  for (const auto& [place, trial] : trials_) {
    if (trial->has_samples()) curve.push_back({place, trial->samples(statistic)});
  }
  return curve;
}

const Trial* Sweep::at(int64_t place) const {
  const auto found = trials_.find(place);
  return found != trials_.end() && found->second->has_samples() ? found->second : nullptr;
}

const Trial* Sweep::best(Statistic rate) const {
  const Trial* best = nullptr;
  for (const auto& [place, trial] : trials_) {
    if (trial->has_samples() && (best == nullptr || trial->value(rate) > best->value(rate))) best = trial;
  }
  return best;
}

std::vector<std::string> Sweep::names() const {
  std::vector<std::string> names;
  for (const auto& [place, trial] : trials_) {
    if (trial->has_samples()) names.push_back(trial->result.name);
  }
  return names;
}

void Sweep::forget_if_unmeasured(int64_t place) {
  if (const Trial& trial = enter(place); trial.can_run() && !trial.has_samples()) trials_.erase(place);
}

std::optional<std::string> Sweep::obstacle() const {
  if (trials_.empty()) return out_of_time;
  for (const auto& [place, trial] : trials_) {
    if (!trial->has_samples()) return why_unmeasured(trial);
  }
  return std::nullopt;
}

std::vector<int64_t> geometric_series(int64_t first, int64_t last, int64_t factor) {
  std::vector<int64_t> series;
  for (int64_t value = first; value <= last; value *= factor) series.push_back(value);
  return series;
}

void climb_sizes(Sweep& sizes, int64_t largest) {
  // A full queue is always waited for, so on a slow device larger messages would cost ever more time.
  const auto drains_for_long = [](const Trial& trial) {
    return std::ranges::all_of(trial.result.repetitions, [&](const Repetition& repetition) {
      return repetition.total.seconds > 3 * to_seconds(trial.timing.window);
    });
  };
  std::vector<int64_t> places = geometric_series(16, std::min(4 * mebibyte, largest - 1), 4);
  if (largest <= 4 * mebibyte) places.push_back(largest);
  sizes.climb(places, Statistic::bits_per_second, [&](const Curve& curve) {
    return (curve.back().x >= 64 * kibibyte && has_levelled(curve, 2, 0.02)) ||
           drains_for_long(*sizes.at(curve.back().x));
  });
}

std::string why_unmeasured(const Trial* trial) {
  if (trial == nullptr || trial->can_run()) return out_of_time;
  return (trial->result.status == Status::failed ? "a point failed: " : "") +
         trial->result.reason.value_or("");
}

}  // namespace rdmabench::characterize
