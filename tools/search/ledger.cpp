#include "tools/search/ledger.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace rdmabench::search {
namespace {

// With full queues a request waits for all those before it, so the 99th percentile is near the median. The
// excess must be more than the host can have caused.
bool has_long_tail(const Reading& reading) {
  constexpr double ratio = 10;
  constexpr double least_excess = 100e-6;
  if (!reading.median_seconds || !reading.p99_seconds) return false;
  const double excess = *reading.p99_seconds - *reading.median_seconds;
  return *reading.p99_seconds > ratio * *reading.median_seconds && excess > least_excess &&
         excess > 2 * reading.descheduled_seconds;
}

// A shared fabric has a stray pause or lost packet now and then.
bool is_frequent(double events, const Reading& reading) {
  constexpr double least_events = 3;
  constexpr double least_per_second = 20;
  return events >= std::max(least_events, least_per_second * reading.seconds);
}

// Whether the time for which the host kept threads from running can account for a low rate. With short queues
// any thread's absence stops the rest. Deep ones ride it out, and a scheduler would not take the same toll
// twice.
bool host_explains(const Load& load, const Reading& reading, double expected,
                   const std::vector<Reading>& all) {
  constexpr double deep = 1e-3;
  constexpr double tolerance = 0.01;
  const double queued =
      std::min(static_cast<double>(load.flows() * load[Dim::qps] * load[Dim::depth]) / reading.operations,
               1.0) *
      expected;
  const double lost = reading.descheduled_seconds * static_cast<double>(queued < deep ? load.threads() : 1);
  if (expected < slow_share * (reading.seconds - lost)) return false;
  const auto is_alike = [&](const Reading& other) {
    return std::abs(other.seconds - reading.seconds) <= tolerance * reading.seconds;
  };
  return queued < deep || std::ranges::count_if(all, is_alike) < 2;
}

}  // namespace

std::string name_of(Symptom symptom) {
  constexpr std::array names = {"damage", "stall", "failure", "pauses", "retransmissions", "slow", "tail"};
  return names.at(static_cast<size_t>(symptom));
}

std::string name_of(Excuse excuse) {
  return std::array{"cpu", "pcie", "fixed_cost"}.at(static_cast<size_t>(excuse));
}

double Budget::slice_seconds() const {
  return std::clamp(to_seconds(time) / 400, 0.05, 2.0);
}

Ledger::Ledger(Measurer& measurer, Space space, Budget budget, std::optional<double> pcie_bits_per_second)
    : measurer_(measurer),
      space_(std::move(space)),
      budget_(budget),
      pcie_bits_per_second_(pcie_bits_per_second),
      peaks_(space_) {}

const Trial* Ledger::find(const Load& load) const {
  const auto found = by_load_.find(load);
  return found == by_load_.end() ? nullptr : found->second;
}

void Ledger::recall(Trial trial) {
  earlier_order_.push_back(trial.load);
  trial.stage = "earlier";
  earlier_.emplace(earlier_order_.back(), std::move(trial));
}

void Ledger::end_replay() {
  for (const Load& load : std::exchange(earlier_order_, {})) {
    if (find(load) == nullptr) add(earlier_.at(load));
  }
}

std::optional<Reading> Ledger::recalled_reading(const Load& load, size_t index) const {
  const auto earlier = earlier_.find(load);
  if (earlier == earlier_.end() || index >= earlier->second.readings.size()) return std::nullopt;
  return earlier->second.readings[index];
}

void Ledger::fit_space_to_peaks() {
  const double bytes = std::max(4 * budget_.slice_seconds() * peaks_.bytes_per_second(false), 2.0 * mebibyte);
  if (peaks_.are_known())
    space_.most_bytes = std::min(space_.most_bytes, std::exp2(std::floor(std::log2(bytes))));
}

void Ledger::add(const Trial& trial) {
  by_load_[trial.load] = &trials_.emplace_back(trial);
  for (const Reading& reading : trial.readings) note(trial.load, reading);
}

void Ledger::note(const Load& load, const Reading& reading) {
  const uint64_t version = peaks_.version();
  peaks_.add(load, reading);
  verdicts_.erase(load);
  if (peaks_.version() != version) verdicts_.clear();
}

bool Ledger::is_nearly_spent() const {
  if (trials_.size() < earlier_order_.size()) return false;
  return trials_.size() + std::min<size_t>(budget_.points / 10, 30) >= budget_.points ||
         measurer_.now() + std::clamp(5 * longest_, budget_.time / 10, budget_.time / 3) >= budget_.deadline;
}

// A count, and not a duration, so that full queues of large messages cannot take minutes to drain. The bounds
// in requests and bytes are for devices whose work the CPU does.
int64_t Ledger::requests_for(const Load& load) const {
  constexpr double copied_per_second = 3e9;
  const double slice = budget_.slice_seconds();
  const auto flows = static_cast<double>(load.flows());
  double requests = space_.effort / flows *
                    std::min(1 / space_.request_cost_of(load), copied_per_second * slice / load.mean_size());
  if (peaks_.are_known()) {
    const double seconds = std::max(slice / 10, 20 * peaks_.round_trip_seconds());
    const Reading planned{
        .operations = requests * flows, .bytes = requests * flows * load.mean_size(), .read_depth = 16};
    requests *= std::min(1.0, seconds / peaks_.expected_seconds(load, planned));
  } else {
    requests /= 100;
  }
  constexpr double least_requests = 16;
  const int64_t round = load.least_requests();
  return round * std::llround(std::ceil(std::max(requests, least_requests) / static_cast<double>(round)));
}

Reading Ledger::measure(const Load& load, int64_t requests) {
  const Deadline start = measurer_.now();
  Reading reading = measurer_.measure(load, requests);
  longest_ = std::max(longest_, measurer_.now() - start);
  return reading;
}

Verdict Ledger::repeat(const Load& load) {
  Trial& measured = trial(load);
  const auto earlier = recalled_reading(load, measured.readings.size());
  if (!earlier && measurer_.now() >= budget_.deadline) throw OutOfBudget();
  measured.readings.push_back(earlier ? *earlier : measure(load, measured.requests));
  note(load, measured.readings.back());
  return judge(load, measured.readings.back());
}

Verdict Ledger::examine(const Load& load) {
  if (const auto earlier = recalled_reading(load, 0); earlier && find(load) == nullptr) {
    add({load, stage_, earlier_.at(load).requests, {*earlier}});
  } else if (find(load) == nullptr) {
    end_replay();
    if (trials_.size() >= budget_.points || measurer_.now() >= budget_.deadline) throw OutOfBudget();
    const int64_t requests = requests_for(load);
    add({load, stage_, requests, {measure(load, requests)}});
  }
  for (;;) {
    Verdict now = verdict(load);
    const auto& readings = trial(load).readings;
    const bool was_disturbed = now.excuse == Excuse::cpu && !readings.back().is_cpu_bound;
    const size_t wanted = was_disturbed ? 4 : now.symptoms.empty() ? 1 : 2;
    if (!now.share || readings.size() >= wanted) return now;
    repeat(load);
  }
}

// Each request's descriptor crosses the bus too, and each transfer has a header.
bool Ledger::fills_pcie(const Load& load, const Reading& reading) const {
  constexpr double descriptor = 64;
  constexpr double header = 24;
  constexpr double transfer = 256;
  constexpr double full = 0.85;
  const auto pieces = static_cast<double>(load[Dim::sges]);
  const double each = load.mean_size() + descriptor + 16 * (pieces - 1) +
                      header * (1 + pieces * std::ceil(load.mean_size() / pieces / transfer));
  const double requests_per_second = reading.operations / reading.seconds / static_cast<double>(load.flows());
  return pcie_bits_per_second_ && 8 * each * requests_per_second >= full * *pcie_bits_per_second_;
}

Verdict Ledger::judge(const Load& load, const Reading& reading) const {
  using Outcome = Reading::Outcome;
  if (reading.outcome == Outcome::damage) return {.symptoms = {Symptom::damage}};
  if (reading.outcome == Outcome::stall) return {.symptoms = {Symptom::stall}};
  if (reading.outcome == Outcome::failure) return {.symptoms = {Symptom::failure}};
  if (!reading.has_rate()) return {};

  const double expected = peaks_.expected_seconds(load, reading);
  Verdict verdict{.share = expected / reading.seconds, .seconds = reading.seconds / reading.operations};
  // Pausing is how a narrow end holds back a sender that fills it.
  const bool fills_narrow_end = space_.has_narrow_end && peaks_.link_seconds(load) >= 0.85 * verdict.seconds;
  if (is_frequent(reading.pause_frames, reading) && !fills_narrow_end && !fills_pcie(load, reading))
    verdict.symptoms.insert(Symptom::pauses);
  if (is_frequent(reading.retransmissions, reading)) verdict.symptoms.insert(Symptom::retransmissions);
  // The latencies of a mix differ by nature. With a few requests on each QP, they only tell each one's place
  // in the first burst.
  constexpr int64_t few = 16;
  verdict.can_show_tail = load[Dim::mixed_sizes] == 0 &&
                          reading.operations >= static_cast<double>(few * load.flows() * load[Dim::qps]);
  if (verdict.can_show_tail && !reading.is_cpu_bound && has_long_tail(reading))
    verdict.symptoms.insert(Symptom::tail);
  if (verdict.share >= slow_share) return verdict;
  if (reading.is_cpu_bound || host_explains(load, reading, expected, find(load)->readings)) {
    verdict.excuse = Excuse::cpu;
  } else if (fills_pcie(load, reading)) {
    verdict.excuse = Excuse::pcie;
  } else {
    verdict.symptoms.insert(Symptom::slow);
  }
  return verdict;
}

Verdict Ledger::verdict(const Load& load) const {
  const auto known = verdicts_.find(load);
  return known != verdicts_.end() ? known->second : verdicts_[load] = judge_all(load);
}

Verdict Ledger::judge_all(const Load& load) const {
  std::optional<Verdict> best;
  std::set<Symptom> lacking;
  for (const Reading& reading : find(load)->readings) {
    Verdict one = judge(load, reading);
    if (!one.share) return one;
    for (const Symptom symptom : {Symptom::pauses, Symptom::retransmissions, Symptom::tail}) {
      if (!one.has(symptom)) lacking.insert(symptom);
    }
    // Of two that are as fast, the one that the host left alone says more.
    const auto worth = [](const Verdict& verdict) { return *verdict.share * (verdict.excuse ? 0.95 : 1); };
    if (!best || worth(one) > worth(*best)) best = std::move(one);
  }
  for (const Symptom symptom : lacking) best->symptoms.erase(symptom);
  return *best;
}

}  // namespace rdmabench::search
