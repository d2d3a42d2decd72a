#include "tools/compare/verdicts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/metrics.hpp"
#include "tools/compare/judged_metrics.hpp"
#include "tools/compare/wording.hpp"

namespace rdmabench::gate {
namespace {

constexpr const char* main_family = "main";

// As perftest's has, and that of a stored result without samples.
bool has_only_sent_rate(const Occurrences& side) {
  const NamedValues& params = side.front().point->params;
  const auto is = [&](const char* name, const std::string& word) {
    return params.find(name) != nullptr && to_text(*params.find(name)) == word;
  };
  return is("op", "write") && is("transport", "uc") && params.find("samples_arrivals") == nullptr;
}

bool have_the_same_flows(const Occurrences& side, const PointResult& model) {
  const auto is_alike = [](const Flow& one, const Flow& other) {
    return one.from.rank == other.from.rank && one.to.rank == other.to.rank;
  };
  return std::ranges::all_of(side, [&](const Occurrence& occurrence) {
    return std::ranges::equal(occurrence.point->flows, model.flows, is_alike);
  });
}

// The side with several files, if the other has one. A lone log keeps its own rule against a few.
const Replicates* history_among(const Replicates& before, const Replicates& after) {
  constexpr size_t fewest_against_a_log = 5;
  if ((before.level == Replication::file) == (after.level == Replication::file)) return nullptr;
  const bool is_before = before.level == Replication::file;
  const Replicates& several = is_before ? before : after;
  const bool is_log = (is_before ? after : before).is_lone_perftest_run();
  return is_log && several.values.size() < fewest_against_a_log ? nullptr : &several;
}

Spread spread_of_files(const Replicates& several) {
  // A few files may agree by chance better than their own repetitions allow.
  constexpr size_t few = 10;
  const double shown = several.estimate.variance() * static_cast<double>(several.values.size());
  return {several.values.size() < few ? std::max(shown, several.variance_within) : shown,
          several.estimate.freedom};
}

// One new file is expected to lie as far from the mean of several as each of them does.
LogEstimate predicted_ratio(const Replicates& before, const Replicates& after, const Spread& between_files) {
  const bool is_before = before.level == Replication::file;
  const Replicates& several = is_before ? before : after;
  const Replicates& one = is_before ? after : before;
  const double variance = between_files.variance * (1 + 1 / static_cast<double>(several.values.size()));
  const LogEstimate ratio{after.estimate.value - before.estimate.value, std::sqrt(variance),
                          between_files.freedom};
  // Unless its own repetitions are less steady than theirs.
  return ratio.widened({std::max(one.variance_within - several.variance_within, 0.0), one.estimate.freedom});
}

LogEstimate ratio_of(const Replicates& before, const Replicates& after,
                     std::optional<double> of_like_points) {
  const Replicates* history = history_among(before, after);
  if (history == nullptr) return estimate_ratio(before.estimate, after.estimate);
  return predicted_ratio(before, after, borrow_strength(spread_of_files(*history), of_like_points));
}

double signed_loss(double log_ratio, const Margin& margin) {
  return margin.higher_is_better ? -log_ratio : log_ratio;
}

}  // namespace

std::string ChangeJudge::Test::family() const {
  if (judged.flow) return "flows";
  return is_rate(judged.metric) || judged.metric == "latency_p50_ns" ? main_family : judged.metric;
}

std::string ChangeJudge::Test::group() const {
  return fmt::format("{} {} {}", family(), is_rate(judged.metric), has_large_messages(*before.front().point));
}

std::optional<ChangeJudge::Sides> ChangeJudge::gather(const Occurrences& before, const Occurrences& after,
                                                      const JudgedMetric& judged, bool drops_outliers) const {
  const bool as_sent = has_only_sent_rate(before) != has_only_sent_rate(after);
  const auto of_side = [&](const Occurrences& side, bool pools) {
    const bool has_both = as_sent && has_metric(*side.front().point, "sent_" + judged.metric);
    // A bad night must not widen the baseline, but a candidate's bad file may be the regression.
    return replicates_of(side, {has_both ? "sent_" + judged.metric : judged.metric, judged.flow},
                         {drops_outliers, &side == &before && after.size() == 1, pools});
  };
  auto old = of_side(before, false);
  auto now = of_side(after, false);
  // The percentile of a few samples is not that of the pool, so both sides give the same kind.
  if (old && now && (old->is_pooled || now->is_pooled) && !old->imported && !now->imported) {
    if (auto pooled = of_side(before, true)) old = std::move(pooled);
    if (auto pooled = of_side(after, true)) now = std::move(pooled);
  }
  if (!old || !now) return std::nullopt;
  return Sides{std::move(*old), std::move(*now)};
}

void ChangeJudge::add_point(const std::string& name, const Occurrences& before, const Occurrences& after) {
  const PointResult& point = *before.front().point;
  const size_t tests_before = tests_.size();
  const size_t rows_before = comparison_.rows.size();
  const auto host = change_of_hosts(before, after);
  all_before_.insert(all_before_.end(), before.begin(), before.end());
  all_after_.insert(all_after_.end(), after.begin(), after.end());
  const bool flows_match = have_the_same_flows(before, point) && have_the_same_flows(after, point);
  if (is_overloaded(point)) caveats_.add("Only the rate is judged where the baseline was saturated", name);
  if (has_only_sent_rate(before) != has_only_sent_rate(after))
    caveats_.add("One side did not count the UC WRITEs that arrived, so the rates of sending are judged",
                 name);

  for (JudgedMetric& judged : judged_metrics_of(point, rules_)) {
    if (judged.flow && !flows_match) {
      caveats_.add(
          "Warning: the flows connect different ranks than in the baseline, so only their total is judged",
          name);
      continue;
    }
    if (is_rate(judged.metric) && !has_metric(*after.front().point, judged.metric))
      judged.metric = twin_of(judged.metric);
    if (auto sides = gather(before, after, judged, true)) {
      const Margin margin{rules_.threshold(judged.metric),
                          find_metric(judged.metric)->better == Better::higher};
      tests_.push_back({name, before, after, judged, std::move(*sides), host, margin});
    } else if (judged.flow || is_rate(judged.metric)) {
      comparison_.rows.push_back(
          {.point = name,
           .verdict = Verdict::missing,
           .reason = fmt::format("a repetition has no {} above 0{}", judged.metric,
                                 judged.flow ? " from " + describe(point.flows[*judged.flow]) : "")});
    } else {
      give_up_on(name, judged,
                 has_metric(*after.front().point, judged.metric) && !after.front().launch->is_imported());
    }
  }
  for (const std::string& metric : rules_.metrics_of_flags()) {
    if (!is_rate(metric) && !has_metric(point, metric) && has_metric(*after.front().point, metric))
      give_up_on(name, {metric}, false);
  }
  if (tests_.size() == tests_before && comparison_.rows.size() == rows_before) {
    comparison_.rows.push_back(
        {.point = name, .verdict = Verdict::missing, .reason = "the two sides have no figure in common"});
  }
}

// A suite's threshold is for results of that suite, and does not ask a log for what its tool never gave.
void ChangeJudge::give_up_on(const std::string& name, const JudgedMetric& judged, bool for_want_of_samples) {
  const char* cause =
      !for_want_of_samples ? "only one side has it"
      : judged.metric == "kept_ratio"
          ? "on one side the share kept may not be the NIC's doing; the point's warnings say why"
          : "a side has too few samples; a longer --duration gives more";
  const bool was_asked =
      for_want_of_samples ? rules_.names(judged.metric) : rules_.metrics_of_flags().contains(judged.metric);
  if (!was_asked)
    return caveats_.add(
        fmt::format("{}{} is not judged ({})", for_want_of_samples ? "Warning: " : "", judged.metric, cause),
        name);
  comparison_.rows.push_back({.point = name,
                              .metric = judged.metric,
                              .verdict = Verdict::inconclusive,
                              .threshold = rules_.threshold(judged.metric),
                              .reason = cause});
}

void ChangeJudge::estimate_ratios() {
  std::map<std::string, std::vector<Spread>> spreads;
  for (const Test& test : tests_) {
    if (const Replicates* history = history_among(test.sides.before, test.sides.after))
      spreads[test.group()].push_back(spread_of_files(*history));
  }
  for (const auto& [group, some] : spreads) typical_variances_[group] = typical_variance(some);
  for (Test& test : tests_)
    test.ratio = ratio_of(test.sides.before, test.sides.after, typical_variances_[test.group()]);
}

void ChangeJudge::learn_noise() {
  std::map<std::string, std::vector<Shift>> shifts;
  for (const Test& test : tests_) {
    if (!test.ratio.has_interval()) continue;
    for (const std::string& key : {test.family(), test.group()})
      shifts[key].push_back({signed_loss(test.ratio.value, test.margin), test.ratio.variance()});
  }
  const double tolerance = std::log1p(rules_.threshold("ops_per_second"));
  std::map<std::string, std::optional<Spread>> learned;
  for (const auto& [key, some] : shifts) learned[key] = learn_launch_noise(some, tolerance);
  // What was given is known from many more points than this comparison has.
  const Spread given{std::pow(std::log1p(options_.launch_noise), 2), 100};
  for (Test& test : tests_) {
    auto noise = noise_of_group(learned[test.group()], learned[test.family()]);
    if (!noise) noise = learned[main_family];
    test.launch_noise = noise && noise->variance > given.variance ? *noise : given;
    if (test.family() != main_family) continue;
    comparison_.launch_noise =
        std::max(comparison_.launch_noise, std::expm1(std::sqrt(test.launch_noise.variance)));
  }
}

void ChangeJudge::count_outliers() {
  for (const Test& test : tests_) {
    const auto& [old, now] = test.sides;
    OutliersOfFamily& sums = outliers_[test.family()];
    sums.before += {old.outliers, old.repetitions};
    sums.after += {now.outliers, now.repetitions};
    sums.collapses_before += old.collapses;
  }
}

// Firmware that is slow now and then shows as outliers, at one point or thinly at all.
bool ChangeJudge::has_excess_outliers(const Test& test) const {
  const Replicates& after = test.sides.after;
  if (after.outliers == 0) return false;
  const OutliersOfFamily& sums = outliers_.at(test.family());
  const auto exceed_the_usual = [&](size_t count, size_t in_baseline, double least_share) {
    // Counted as if there were more repetitions without one, so that a single outlier among few sets no rate.
    const double usual_share = static_cast<double>(in_baseline) / static_cast<double>(sums.before.among + 30);
    return are_too_many({count, after.repetitions}, std::max(usual_share, least_share), tests_.size());
  };
  return have_become_more(sums.before, sums.after) ||
         exceed_the_usual(after.outliers, sums.before.count, least_share_of_outliers) ||
         exceed_the_usual(after.collapses, sums.collapses_before, least_share_of_collapses);
}

Row ChangeJudge::row_of(const Test& test) const {
  const auto& [old, now] = test.sides;
  const LogEstimate ratio = test.ratio.widened(test.launch_noise);
  const bool is_against_history = history_among(old, now) != nullptr;
  Row row{.point = test.point,
          .metric = test.judged.metric,
          .verdict = decide(ratio, test.margin, tests_.size()),
          .baseline = old.centre(),
          .candidate = now.centre(),
          .change = std::expm1(ratio.value),
          .threshold = test.margin.share,
          .baseline_replicates = old.values.size(),
          .candidate_replicates = now.values.size(),
          .replication = is_against_history ? Replication::file : std::min(old.level, now.level),
          .two_groups = falls_in_two_groups(old.values, test.margin.share) ||
                        falls_in_two_groups(now.values, test.margin.share),
          .severity = test.margin.measure(ratio.value),
          .baseline_set_aside = {old.disturbed, old.outliers, old.bad_files},
          .candidate_set_aside = {now.disturbed, now.outliers, now.bad_files}};
  if (test.judged.flow) row.flow = describe(test.after.front().point->flows[*test.judged.flow]);
  if (test.host) row.host_change = std::expm1(test.host->log_ratio);
  if (ratio.has_interval()) {
    const ConfidenceInterval interval = ratio.interval();
    row.interval = {interval.low - 1, interval.high - 1};
    if (old.level == now.level && !old.is_pooled) row.mann_whitney_p = mann_whitney_p(old.values, now.values);
  } else if (!old.is_lone_perftest_run() && !now.is_lone_perftest_run()) {
    // Any other run can be given more repetitions.
    row.verdict = Verdict::inconclusive;
    row.reason = fmt::format("one repetition in the {} gives no interval",
                             old.estimate.has_interval() ? "candidate" : "baseline");
  }
  return row;
}

// A regression is the NIC's only if it still stands when the host is given all the blame that it can bear.
void ChangeJudge::spare_the_nic(const Test& test, Row& row) const {
  const auto& [old, now] = test.sides;
  const double slower = test.host ? loss_from_speed(*test.host, old, now) : 0;
  const double busier = loss_from_descheduling(test.after.front(), test.judged.metric, old, now);
  const auto stands_without = [&](double loss) {
    LogEstimate rest = test.ratio.widened(test.launch_noise);
    rest.value -= signed_loss(loss, test.margin);
    return decide(rest, {test.margin.share / 2, test.margin.higher_is_better}, tests_.size()) ==
           Verdict::regressed;
  };
  if (!stands_without(slower + busier)) {
    row.reason = slower > busier
                     ? fmt::format("the host {} was slower, which may explain it", test.host->host)
                     : "the host kept threads from running, which may explain it";
  } else if (!stands_without(slower + busier + loss_of_software_device(test.before, test.after))) {
    row.reason = "two boots of a software device can differ this much; compare folders of several results";
  } else if (now.holds_disturbance) {
    row.reason = "the histogram holds a disturbed repetition, which may explain it";
  } else {
    return;
  }
  row.verdict = Verdict::inconclusive;
}

void ChangeJudge::decide_row(Test test) {
  Row row = row_of(test);
  if (row.verdict != Verdict::regressed && has_excess_outliers(test)) {
    test.sides = gather(test.before, test.after, test.judged, false).value();
    test.ratio = ratio_of(test.sides.before, test.sides.after, typical_variances_[test.group()]);
    row = row_of(test);
    if (!is_good(row.verdict)) row.reason = "the candidate has more slow repetitions than the baseline";
  }
  if (row.verdict == Verdict::regressed) spare_the_nic(test, row);
  const bool is_thin = test.sides.before.is_thin || test.sides.after.is_thin;
  const bool seems_worse = row.interval && row.severity >= 1 && row.interval->low > 0;
  if (row.verdict == Verdict::inconclusive && is_thin && !seems_worse && !rules_.names(test.judged.metric)) {
    return caveats_.add(
        fmt::format("Warning: {} is not judged (a side has too few samples; a longer --duration gives more)",
                    test.judged.metric),
        test.point);
  }
  if (row.verdict == Verdict::inconclusive && !row.reason &&
      test.launch_noise.variance > test.ratio.variance())
    row.reason = launch_noise_reason;
  if (row.two_groups)
    caveats_.add(
        "The samples fall into two groups, so some were probably disturbed and the interval is only "
        "approximate",
        test.point);
  comparison_.rows.push_back(std::move(row));
}

void ChangeJudge::decide_all() {
  estimate_ratios();
  learn_noise();
  count_outliers();
  for (const Test& test : tests_) decide_row(test);
  comparison_.host_change = change_of_hosts(all_before_, all_after_);
}

}  // namespace rdmabench::gate
