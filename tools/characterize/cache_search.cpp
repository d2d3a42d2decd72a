#include "tools/characterize/cache_search.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/statistics.hpp"

namespace rdmabench::characterize {
namespace {

constexpr double knee_resolution = 0.04;

// The last place at which the rate is still within a tenth of its best; nothing if that is the last of all.
std::optional<int64_t> where_rate_falls(const Curve& rates) {
  const std::vector<double> values = undisturbed_values(rates, Better::higher);
  if (values.empty()) return std::nullopt;
  const double enough = 0.9 * std::ranges::max(values);
  size_t last = values.size() - 1;
  while (values[last] < enough) --last;
  return last + 1 == values.size() ? std::nullopt : std::optional(rates[last].x);
}

// Or the last point, if there is none so far out.
const CurvePoint& first_from(const Curve& curve, int64_t place) {
  const auto found = std::ranges::lower_bound(curve, place, {}, &CurvePoint::x);
  return found == curve.end() ? curve.back() : *found;
}

// Or the first point.
const CurvePoint& last_up_to(const Curve& curve, int64_t place) {
  const auto found = std::ranges::upper_bound(curve, place, {}, &CurvePoint::x);
  return found == curve.begin() ? curve.front() : *(found - 1);
}

}  // namespace

CacheSearch::CacheSearch(Sweep one_at_a_time, Sweep rates, std::vector<int64_t> places, Readings readings)
    : one_at_a_time_(std::move(one_at_a_time)),
      rates_(std::move(rates)),
      places_(std::move(places)),
      readings_(readings) {}

void CacheSearch::survey() {
  for (size_t index = 0; index < places_.size(); ++index) {
    const int64_t place = places_[index];
    if (!one_at_a_time_.measure({place}, glance)) return;
    if (index % 2 == 0) rates_.measure({place}, glance);
    // Setting up costs most at the top, where nothing is left to learn once a knee is well behind.
    const auto knee = locate();
    if (knee && place >= 2 * knee->where.high && judge(*knee) != Verdict::refuted) break;
  }
  for (const int64_t place : places_) {
    if (one_at_a_time_.at(place) != nullptr) rates_.measure({place}, glance);
  }
}

void CacheSearch::refine() {
  // Confirming one knee can show that it was none, and bring another to light.
  constexpr int most_knees = 3;
  for (int round = 0; round < most_knees; ++round) {
    if (const auto knee = locate()) {
      const Bracket flanks = flanks_of(*knee);
      one_at_a_time_.measure({flanks.low, flanks.high}, 5);
    }
    one_at_a_time_.narrow(
        [&] {
          const auto knee = locate();
          return knee && judge(*knee) != Verdict::refuted ? std::optional(knee->where) : std::nullopt;
        },
        knee_resolution);
  }
}

// By Little's law, this many requests were in flight at once, so the host's work is a small part of each.
bool CacheSearch::mostly_waits_at(int64_t place) const {
  constexpr double requests_at_once = 4;
  const Curve rates = rates_.curve(Statistic::ops_per_second);
  if (rates.empty()) return false;
  const double round_trip =
      undisturbed(one_at_a_time_.curve(readings_.evidence).front().samples, Better::lower);
  return undisturbed(first_from(rates, place).samples, Better::higher) * round_trip >= requests_at_once * 1e9;
}

// Where the time is mostly the host's, so is any soft knee, and only an abrupt one can be the device's.
std::optional<Knee> CacheSearch::locate() const {
  const Curve evidence = one_at_a_time_.curve(readings_.evidence);
  const auto knee = find_knee(evidence, readings_.least);
  if (!knee) return std::nullopt;
  if (!mostly_waits_at(knee->where.high)) {
    const auto steps = find_steps(evidence, readings_.least);
    return steps.empty() ? std::nullopt : std::optional(steps.front());
  }
  if (!readings_.onset) return knee;
  const auto onset = find_knee(one_at_a_time_.curve(*readings_.onset), readings_.least);
  if (!onset || onset->where.low >= knee->where.low || 3 * onset->where.high < knee->where.low) return knee;
  return Knee{onset->where, knee->before, knee->rise};
}

// Places of the survey that stand well clear of a knee, however soft, and that refining it does not move.
Bracket CacheSearch::flanks_of(const Knee& knee) const {
  Curve surveyed = one_at_a_time_.curve(readings_.evidence);
  std::erase_if(surveyed,
                [&](const CurvePoint& point) { return !std::ranges::binary_search(places_, point.x); });
  return {last_up_to(surveyed, knee.where.low / 2).x, first_from(surveyed, 2 * knee.where.low + 1).x};
}

// A busy spell during the top of the survey looks like a knee. It is not one if the two flanks, repeated in
// turns, overlap.
CacheSearch::Verdict CacheSearch::judge(const Knee& knee) const {
  const Bracket flanks = flanks_of(knee);
  const std::vector<double> below = one_at_a_time_.at(flanks.low)->samples(readings_.evidence);
  const std::vector<double> above = one_at_a_time_.at(flanks.high)->samples(readings_.evidence);
  if (std::min(below.size(), above.size()) < steady) return Verdict::open;
  const double usual = median(below);
  const double scatter = usual - std::ranges::min(below);
  if (std::ranges::min(above) - usual < std::max(readings_.least.amount / 2, 2 * scatter))
    return Verdict::refuted;
  if (mostly_waits_at(knee.where.high)) return Verdict::confirmed;
  // A step has been shown to be abrupt only once it is narrow.
  const bool abrupt = !knee.where.middle(knee_resolution) &&
                      one_at_a_time_.at(knee.where.low)->repetitions() >= 5 &&
                      one_at_a_time_.at(knee.where.high)->repetitions() >= 5;
  return abrupt ? Verdict::confirmed : Verdict::open;
}

void CacheSearch::conclude(Finding& finding, const Describe& describe) const {
  finding.cite(one_at_a_time_.names());
  finding.cite(rates_.names());
  const Curve times = one_at_a_time_.curve(readings_.evidence);
  if (times.size() < 3) return finding.not_found(one_at_a_time_.obstacle().value_or(out_of_time));

  const auto falls = where_rate_falls(rates_.curve(Statistic::ops_per_second));
  finding.note("largest_tried", times.back().x);
  finding.note("full_rate_up_to", falls ? Detail(*falls) : Detail());
  const auto knee = locate();
  const Verdict verdict = knee ? judge(*knee) : Verdict::refuted;
  if (verdict == Verdict::confirmed) return describe_knee(finding, *knee, describe);
  if (verdict == Verdict::open) {
    return finding.not_found(
        fmt::format("the run ended before a possible knee near {} was confirmed; give it a larger --budget",
                    describe(knee->where.high)));
  }
  describe_no_knee(finding, describe);
  if (falls)
    finding.text +=
        fmt::format(" The rate falls beyond {}, perhaps from the host's own caches.", describe(*falls));
}

void CacheSearch::describe_no_knee(Finding& finding, const Describe& describe) const {
  const Curve times = one_at_a_time_.curve(readings_.evidence);
  const double visible = least_visible_rise(times, readings_.least);
  finding.note("least_visible_miss_ns", visible);
  const auto obstacle = one_at_a_time_.obstacle();
  finding.not_found(fmt::format("no knee of {} a request or more, up to {}{}", format_time(visible),
                                describe(times.back().x),
                                !obstacle                 ? ""
                                : obstacle == out_of_time ? ", where time ran out"
                                                          : "; beyond that, " + *obstacle));
}

void CacheSearch::describe_knee(Finding& finding, const Knee& knee, const Describe& describe) const {
  const int64_t place = knee.where.middle(knee_resolution).value_or(knee.where.low);
  finding.take_place(static_cast<double>(place), knee.where);
  finding.note("miss_ns", knee.rise);
  finding.text =
      fmt::format("Beyond {}{} a request takes up to {} longer", place == knee.where.low ? "" : "about ",
                  describe(place), format_time(knee.rise));
  const Curve rates = rates_.curve(Statistic::ops_per_second);
  if (!rates.empty() && rates.front().x <= knee.where.low && rates.back().x >= knee.where.high) {
    const double within = rates_.at(last_up_to(rates, knee.where.low).x)->value(Statistic::ops_per_second);
    const double beyond = rates_.at(rates.back().x)->value(Statistic::ops_per_second);
    finding.note("ops_per_second_within", within);
    finding.note("ops_per_second_beyond", beyond);
    finding.text += fmt::format(", and by {} the rate has gone from {} to {}", describe(rates.back().x),
                                format_ops(within), format_ops(beyond));
  }
  finding.text += '.';
}

}  // namespace rdmabench::characterize
