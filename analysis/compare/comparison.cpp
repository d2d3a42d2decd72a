#include "analysis/compare/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "analysis/compare/caveats.hpp"
#include "analysis/compare/error_counters.hpp"
#include "analysis/compare/limits.hpp"
#include "analysis/compare/set_up.hpp"
#include "analysis/compare/wording.hpp"
#include "common/error.hpp"
#include "common/units.hpp"

namespace rdmabench::gate {
namespace {

std::string reason_of(const Occurrence& occurrence) {
  return occurrence.point->reason.value_or("no reason is recorded");
}

bool has_damaged_data(const Occurrence& failure) {
  return tells_of_damage(reason_of(failure));
}

// As perftest's has, and that of a stored result without samples.
bool has_only_sent_rate(const Occurrences& side) {
  const NamedValues& params = side.front().point->params;
  const auto is = [&](const char* name, const std::string& word) {
    return params.find(name) != nullptr && to_text(*params.find(name)) == word;
  };
  return is("op", "write") && is("transport", "uc") && params.find("samples_arrivals") == nullptr;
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
          "one result has nothing to be judged by; give a baseline before it, or a limit such as --limit "
          "'latency_p99_ns <= 3us'");
    }
    const std::vector<std::string> names = selected_names();
    for (const std::string& name : names) judge_point(name);
    compare_set_ups(baseline_, candidate_, names, options_, comparison_);
    for (const Test& test : tests_) decide_row(test);
    limits_.report_unused(comparison_);
    doubts_.write_to(comparison_.notes);
  }

 private:
  struct Test {
    size_t row;
    LogEstimate ratio;
    Margin margin;
  };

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
    if (const auto errors = counters_.check(reference, measured, doubts_))
      add_row(name, Verdict::failed, *errors);
    if (before.empty()) return;
    if (reference.empty())
      return comparison_.not_compared.push_back(
          {name, "works now, but " + what_happened(before[0], "in the baseline")});
    if (reference.size() < before.size() || measured.size() < after.size())
      doubts_.add("Some files failed or skipped a point as the baseline did, and the rest are compared",
                  name);
    add_changes(name, reference, measured);
  }

  void leave_out(const std::string& name, const Occurrences& before, const Occurrences& after) {
    const bool is_alike = !before.empty() && before.front().point->status == after.front().point->status;
    comparison_.not_compared.push_back(
        {name, what_happened(after.front(), is_alike ? "on both sides" : "in the candidate")});
    if (after.front().point->status == Status::failed)
      doubts_.add("Warning: what failed in the baseline fails still, which is no regression", name);
  }

  void add_changes(const std::string& name, const Occurrences& before, const Occurrences& after) {
    const size_t rows_before = comparison_.rows.size();
    const PointResult& point = *before.front().point;
    for (const char* rate : rates_in_order(point)) {
      if (add_change(name, rate, rules_.threshold(rate), before, after)) break;
    }
    // Under overload the latency grows for as long as the run lasts.
    if (is_open_loop(point) && point.saturated().value_or(false))
      return doubts_.add("Only the rate is judged where the baseline was saturated", name);
    for (const Metric& judged : all_metrics()) {
      const std::string metric(judged.name);
      if (metric == "ops_per_second" || metric == "bits_per_second" || !has_metric(point, metric)) continue;
      if (metric != "latency_p50_ns" && metric != "latency_p99_ns" && !rules_.names(metric)) continue;
      if (!add_change(name, metric, rules_.threshold(metric), before, after))
        do_without(name, metric, before, after);
    }
    if (comparison_.rows.size() == rows_before)
      add_row(name, Verdict::missing, "the two sides have no figure in common");
  }

  // A tail that has grown can leave too few samples to show it, with the median as it was. The mean shows it.
  void do_without(const std::string& name, const std::string& metric, const Occurrences& before,
                  const Occurrences& after) {
    const bool has_stand_in = metric == "latency_p99_ns" && !rules_.names("latency_mean_ns") &&
                              replicates_of(before, metric) &&
                              add_change(name, "latency_mean_ns", rules_.threshold(metric), before, after);
    doubts_.add(
        has_stand_in
            ? "The mean is judged in place of p99, for which the candidate has too few samples"
            : metric + " is not judged, for want of samples on a side (a longer --duration gives more)",
        name);
  }

  static bool is_open_loop(const PointResult& point) { return has_metric(point, "offered_ops_per_second"); }

  // The two rates are one figure, so only one is judged: the one that is usual at that size.
  std::array<const char*, 2> rates_in_order(const PointResult& point) const {
    const auto* size = std::get_if<int64_t>(point.params.find("size"));
    const bool names_bits = rules_.names("bits_per_second");
    const bool is_large = size != nullptr && *size >= 4 * kibibyte;
    if (names_bits == rules_.names("ops_per_second") ? is_large : names_bits)
      return {"bits_per_second", "ops_per_second"};
    return {"ops_per_second", "bits_per_second"};
  }

  bool add_change(const std::string& name, const std::string& metric, double threshold,
                  const Occurrences& before, const Occurrences& after) {
    const bool as_sent = has_only_sent_rate(before) != has_only_sent_rate(after);
    const auto replicates = [&](const Occurrences& side) {
      const bool has_both = as_sent && has_metric(*side.front().point, "sent_" + metric);
      return replicates_of(side, has_both ? "sent_" + metric : metric);
    };
    const auto old = replicates(before);
    const auto now = replicates(after);
    if (!old || !now) return false;
    if (as_sent)
      doubts_.add("One side did not count the UC WRITEs that arrived, so the rates of sending are judged",
                  name);
    const LogEstimate ratio = estimate_ratio(old->estimate, now->estimate);
    const Margin margin{threshold, metric_named(metric).better == Better::higher};
    Row row{.point = name,
            .metric = metric,
            .baseline = old->centre(),
            .candidate = now->centre(),
            .change = std::expm1(ratio.value),
            .threshold = margin.share,
            .baseline_replicates = old->values.size(),
            .candidate_replicates = now->values.size(),
            .replication = std::min(old->level, now->level),
            .two_groups = falls_in_two_groups(old->values, margin.share) ||
                          falls_in_two_groups(now->values, margin.share),
            .severity = margin.measure(ratio.value)};
    if (ratio.has_interval()) {
      const Interval interval = ratio.interval();
      row.interval = {interval.low - 1, interval.high - 1};
      row.mann_whitney_p = mann_whitney_p(old->values, now->values);
    }
    if (row.two_groups)
      doubts_.add(
          "The replicates fall into two groups, so something disturbed some, and the interval is rough",
          name);
    // An old log cannot be measured again, but a run of one repetition can.
    if (ratio.has_interval() || old->is_lone_import() || now->is_lone_import()) {
      tests_.push_back({comparison_.rows.size(), ratio, margin});
    } else {
      row.verdict = Verdict::inconclusive;
      row.reason = fmt::format("one repetition in the {} gives no interval",
                               old->values.size() == 1 ? "baseline" : "candidate");
    }
    comparison_.rows.push_back(std::move(row));
    return true;
  }

  void decide_row(const Test& test) {
    comparison_.rows[test.row].verdict = decide(test.ratio, test.margin, tests_.size());
  }

  const Side& baseline_;
  const Side& candidate_;
  const Options& options_;
  Comparison& comparison_;
  Rules rules_;
  LimitChecker limits_;
  ErrorCounters counters_;
  Doubts doubts_;
  std::vector<Test> tests_;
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
