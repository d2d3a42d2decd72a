#include "tools/characterize/scheduler.hpp"

#include <algorithm>

#include "common/error.hpp"

namespace rdmabench::characterize {
namespace {

using namespace std::chrono_literals;

Timing with_warmup(Duration window) {
  return {window / 5, window};
}

// predict_cost() takes part of a small point's cost to be fixed, which is too hopeful where QPs are slow to
// make. That may overrun a turn, but must not overrun the budget.
Duration cost_of_qps(const Trial& next, const std::vector<const Trial*>& known) {
  constexpr int64_t many_qps = 64;
  const Trial* largest = nullptr;
  for (const Trial* trial : known) {
    if (trial->has_samples() &&
        trial->param("qps") >= (largest != nullptr ? largest->param("qps") : many_qps))
      largest = trial;
  }
  if (largest == nullptr) return {};
  return std::ranges::min(largest->costs) * next.param("qps") / largest->param("qps");
}

// Numbers ascend, which is how tables and figures list them.
bool comes_before(const PointResult& one, const PointResult& other) {
  return std::tie(one.benchmark, one.axes.items) < std::tie(other.benchmark, other.axes.items);
}

}  // namespace

Scheduler::Scheduler(Measurer& measurer, Duration budget, Deadline deadline)
    : measurer_(measurer),
      ends_(measurer.ends()),
      budget_(budget),
      deadline_(deadline),
      turn_end_(deadline),
      // Everything takes some 1,500 repetitions. Hosts start theirs together only to within a part of 10 ms.
      timing_(with_warmup(
          std::clamp<Duration>(std::chrono::floor<std::chrono::milliseconds>(budget / 3000), 10ms, 100ms))) {}

Spec Scheduler::on_verb(const std::string& benchmark, Op op) const {
  return {benchmark, {{"op", to_text(op)}, {"transport", ends_.transport().name}}};
}

Spec Scheduler::on_quietest_verb(const std::string& benchmark) const {
  return on_verb(benchmark, ends_.can_read() ? Op::read : ends_.main_op());
}

Trial& Scheduler::enter(const Spec& spec, const std::optional<Timing>& timing) {
  PointResult result = measurer_.prepare(spec, timing.value_or(timing_));
  Trial*& known = by_name_[result.name];
  if (known == nullptr) known = &trials_.emplace_back(Trial{std::move(result), timing.value_or(timing_)});
  return *known;
}

bool Scheduler::measure(const std::vector<Trial*>& trials, size_t repetitions) {
  for (size_t round = 1; round <= repetitions; ++round) {
    for (Trial* trial : trials) {
      if (!trial->can_run() || trial->repetitions() >= round) continue;
      if (measurer_.now() + predict_cost(*trial, attempted_) <= turn_end_ &&
          measurer_.now() + cost_of_qps(*trial, attempted_) <= deadline_)
        attempt(*trial);
      else
        cut_short_ = true;
    }
  }
  return std::ranges::all_of(trials, &Trial::has_samples);
}

void Scheduler::attempt(Trial& trial) {
  const Deadline start = measurer_.now();
  const auto end_with = [&](Status status, const std::exception& cause) {
    trial.result.status = status;
    trial.result.reason = cause.what();
  };
  try {
    trial.add(measurer_.repeat(trial.result.name));
  } catch (const Unsupported& reason) {
    end_with(Status::skipped, reason);
  } catch (const Failure& failure) {
    end_with(Status::failed, failure);
  }
  ++attempts_;
  if (trial.costs.empty()) attempted_.push_back(&trial);
  trial.costs.push_back(measurer_.now() - start);
  if (trial.result.status == Status::failed) give_up_if_nothing_works(*trial.result.reason);
}

// Each failure may take a whole timeout.
void Scheduler::give_up_if_nothing_works(const std::string& cause) const {
  constexpr size_t patience = 5;
  const auto failed = [](const Trial* trial) { return trial->result.status == Status::failed; };
  if (attempted_.size() >= patience && std::ranges::all_of(std::span(attempted_).last(patience), failed))
    throw RunEnded("five points in a row failed, the last with: " + cause);
}

void Scheduler::repeat(const Trial* trial, size_t repetitions) {
  if (trial != nullptr && trial->has_samples()) measure({by_name_.at(trial->result.name)}, repetitions);
}

void Scheduler::repeat_once_more(const Trial* trial) {
  if (trial != nullptr) repeat(trial, trial->repetitions() + 1);
}

double Scheduler::disturbed_share() const {
  double repeated = 0;
  double disturbed = 0;
  for (const Trial& trial : trials_) {
    if (!trial.has_samples() || trial.repetitions() < 2) continue;
    ++repeated;
    if (trial.is_disturbed()) ++disturbed;
  }
  return disturbed / std::max(repeated, 1.0);
}

void Scheduler::steady_all(size_t repetitions) {
  // In a long busy spell, two repetitions can agree and both be disturbed.
  const bool all = repetitions <= steady || disturbed_share() > busy_share;
  std::vector<Trial*> chosen;
  for (Trial& trial : trials_) {
    if (trial.has_samples() && (all || !trial.is_steady())) chosen.push_back(&trial);
  }
  measure(chosen, repetitions);
}

void Scheduler::fit_phases_to(double round_trip_ns) {
  round_trip_ns_ = round_trip_ns;
  const auto wanted = std::chrono::ceil<std::chrono::milliseconds>(
      std::min<Duration>({Duration(static_cast<int64_t>(100 * round_trip_ns)), budget_ / 400, 300ms}));
  timing_ = with_warmup(std::max<Duration>(timing_.window, wanted));
}

void Scheduler::begin_turn(double share) {
  const Deadline now = measurer_.now();
  turn_end_ = now + std::chrono::duration_cast<Duration>((deadline_ - now) * share);
  cut_short_ = false;
}

std::vector<PointResult> Scheduler::points() const {
  std::vector<PointResult> points;
  for (const Trial& trial : trials_) {
    if (trial.can_run() && !(trial.has_samples() && trial.is_reported)) continue;
    PointResult& point = points.emplace_back(trial.as_reported());
    for (auto& [name, value] : point.params.items) {
      if (name == "repetitions" && trial.has_samples())
        value = static_cast<int64_t>(point.repetitions.size());
    }
  }
  std::ranges::sort(points, comes_before);
  return points;
}

}  // namespace rdmabench::characterize
