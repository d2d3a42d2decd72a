#include "tools/compare/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "common/error.hpp"
#include "tools/compare/caveats.hpp"
#include "tools/compare/error_counters.hpp"
#include "tools/compare/limits.hpp"
#include "tools/compare/set_up.hpp"
#include "tools/compare/verdicts.hpp"
#include "tools/compare/wording.hpp"

namespace rdmabench::gate {
namespace {

std::string reason_of(const Occurrence& occurrence) {
  return occurrence.point->reason.value_or("no reason is recorded");
}

bool has_damaged_data(const Occurrence& failure) {
  return tells_of_damage(reason_of(failure));
}

// Counts, QP numbers and addresses differ from run to run.
bool has_same_cause(const Occurrence& one, const Occurrence& other) {
  const auto words = [](std::string reason) {
    std::erase_if(reason, [](unsigned char letter) { return std::isxdigit(letter) != 0; });
    return reason;
  };
  return words(reason_of(one)) == words(reason_of(other));
}

// Why the candidate's failures or skips count against it, if they do.
std::optional<std::string> new_trouble(const Occurrences& before, const Occurrences& after) {
  const Occurrences old_failures = with_status(before, Status::failed);
  for (const Occurrence& failure : with_status(after, Status::failed)) {
    if (has_damaged_data(failure)) return "damaged data: " + reason_of(failure);
    if (std::ranges::none_of(old_failures,
                             [&](const Occurrence& old) { return has_same_cause(old, failure); }))
      return (before.empty() ? "fails: " : "newly fails: ") + reason_of(failure);
  }
  const Occurrences skips = with_status(after, Status::skipped);
  const size_t worked = with_status(before, Status::ok).size();
  if (!skips.empty() && worked > 0 && (worked == before.size() || skips.size() == after.size()))
    return "newly skipped: " + reason_of(skips.front());
  const bool never_works = with_status(after, Status::ok).empty();
  if (worked > 0 && never_works) return "no longer works in any file: " + reason_of(after.front());
  return std::nullopt;
}

std::string what_happened(const Occurrence& occurrence, std::string_view side) {
  return fmt::format("{} {}: {}", occurrence.point->status == Status::failed ? "failed" : "skipped", side,
                     reason_of(occurrence));
}

// Pairs the points by name, and gathers their rows.
class Judge {
 public:
  Judge(const Side& baseline, const Side& candidate, const Options& options, Comparison& comparison)
      : baseline_(baseline),
        candidate_(candidate),
        options_(options),
        comparison_(comparison),
        rules_(options.criteria, baseline, candidate, comparison.notes),
        limits_(rules_),
        counters_(baseline, options.ignored_counters) {}

  void judge_all() {
    if (!has_baseline() && rules_.limits_of_flags().empty() && rules_.limits_of_suite().empty()) {
      throw UsageError(
          "there is nothing to compare this result with; name a baseline before it, or give a limit such as "
          "--limit 'latency_p99_ns <= 3us'");
    }
    const std::vector<std::string> names = selected_names();
    for (const std::string& name : names) judge_point(name);
    compare_set_ups(baseline_, candidate_, names, options_, comparison_);
    changes_.decide_all();
    if (has_baseline() && comparison_.count(Verdict::failed) == 0) require_asked_metrics();
    limits_.report_unused(comparison_);
    caveats_.write_to(comparison_.notes);
  }

 private:
  bool has_baseline() const { return !baseline_.launches().empty(); }

  std::vector<std::string> selected_names() const {
    std::vector<std::string> names = baseline_.point_names();
    for (const std::string& name : candidate_.point_names()) {
      if (baseline_.find(name).empty()) names.push_back(name);
    }
    const size_t left_out =
        std::erase_if(names, [&](const auto& name) { return !options_.filter.takes(name); });
    if (left_out > 0 && names.empty()) {
      throw UsageError(fmt::format(
          "--filter: no point matches '{}'; their names are like {}", options_.filter.expression(),
          (has_baseline() && !baseline_.point_names().empty() ? baseline_ : candidate_)
              .point_names()
              .front()));
    }
    if (left_out > 0)
      comparison_.notes.push_back(fmt::format("The filter leaves out {}.", count_of(left_out, "point")));
    return names;
  }

  void add_row(const std::string& name, Verdict verdict, const std::string& reason) {
    comparison_.rows.push_back({.point = name, .verdict = verdict, .reason = reason});
  }

  void judge_point(const std::string& name) {
    const Occurrences& before = baseline_.find(name);
    const Occurrences& after = candidate_.find(name);
    if (after.empty()) return add_row(name, Verdict::missing, "not in the candidate");
    if (before.empty() && has_baseline()) add_row(name, Verdict::missing, "not in the baseline");
    if (const auto trouble = new_trouble(before, after)) return add_row(name, Verdict::failed, *trouble);

    const Occurrences measured = with_status(after, Status::ok);
    if (measured.empty()) return leave_out(name, before, after);
    limits_.check(name, measured, comparison_.rows);
    const Occurrences reference = with_status(before, Status::ok);
    if (const auto errors = counters_.check(reference, measured, caveats_))
      add_row(name, errors->verdict, errors->reason);
    if (before.empty()) return;
    if (reference.empty())
      return comparison_.not_compared.push_back(
          {name, "works now, but " + what_happened(before[0], "in the baseline")});
    if (reference.size() < before.size() || measured.size() < after.size())
      caveats_.add("Some files failed or skipped a point as the baseline did, and the rest are compared",
                   name);
    changes_.add_point(name, reference, measured);
  }

  void leave_out(const std::string& name, const Occurrences& before, const Occurrences& after) {
    const bool is_alike = !before.empty() && before.front().point->status == after.front().point->status;
    comparison_.not_compared.push_back(
        {name, what_happened(after.front(), is_alike ? "on both sides" : "in the candidate")});
    if (after.front().point->status == Status::failed)
      caveats_.add("Warning: some points fail on both sides, which does not count as a regression", name);
  }

  // A filter may have left out the points that have it.
  void require_asked_metrics() {
    for (const std::string& metric : rules_.metrics_of_flags()) {
      const auto has_it = [&](const Launch& launch) {
        return std::ranges::any_of(launch.result.points, [&](const PointResult& point) {
          return has_metric(point, metric) || has_metric(point, twin_of(metric));
        });
      };
      if (std::ranges::any_of(baseline_.launches(), has_it) ||
          std::ranges::any_of(candidate_.launches(), has_it))
        continue;
      comparison_.problems.push_back(fmt::format(
          "The threshold on {} checked nothing: no point that ran has it. Leave it out, or measure that.",
          metric));
    }
  }

  const Side& baseline_;
  const Side& candidate_;
  const Options& options_;
  Comparison& comparison_;
  Rules rules_;
  LimitChecker limits_;
  ErrorCounters counters_;
  Caveats caveats_;
  ChangeJudge changes_{rules_, options_, comparison_, caveats_};
};

}  // namespace

size_t Comparison::count(Verdict verdict) const {
  return std::ranges::count(rows, verdict, &Row::verdict);
}

Outcome Comparison::outcome() const {
  if (!problems.empty()) return Outcome::invalid;
  if (count(Verdict::failed) + count(Verdict::regressed) > 0) return Outcome::regressed;
  return count(Verdict::inconclusive) > 0 ? Outcome::inconclusive : Outcome::pass;
}

bool Comparison::is_held_back_by_launch_noise() const {
  return 2 * static_cast<size_t>(std::ranges::count(rows, launch_noise_reason, &Row::reason)) >
         count(Verdict::inconclusive);
}

Replication Comparison::replication() const {
  std::optional<Replication> weakest;
  for (const Row& row : rows) {
    if (row.replication && (row.change || !baseline))
      weakest = std::min(*row.replication, weakest.value_or(Replication::file));
  }
  return weakest.value_or(Replication::none);
}

Comparison compare(const Side& baseline, const Side& candidate, const Options& options) {
  Comparison comparison{.candidate = summarize(candidate)};
  if (!baseline.launches().empty()) comparison.baseline = summarize(baseline);
  Judge(baseline, candidate, options, comparison).judge_all();
  check_expectations(candidate, options.expectations, comparison.problems);
  add_caveats(baseline, candidate, !options.filter.takes_all(), comparison);
  std::ranges::stable_sort(comparison.rows, {},
                           [](const Row& row) { return std::pair(row.verdict, -row.severity); });
  return comparison;
}

}  // namespace rdmabench::gate
