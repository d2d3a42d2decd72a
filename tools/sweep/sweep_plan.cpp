#include "tools/sweep/sweep_plan.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

#include "common/error.hpp"
#include "common/point_filter.hpp"
#include "common/text.hpp"
#include "tools/sweep/like.hpp"

namespace rdmabench {
namespace {

bool measure_alike(const Settings& one, const Settings& other) {
  const auto essence = [](const Settings& settings) {
    return std::tie(settings.iterations, settings.duration, settings.warmup, settings.repetitions,
                    settings.verify, settings.check_messages, settings.soak, settings.also_alone);
  };
  return essence(one) == essence(other);
}

// In the order in which the benchmarks first appear, so that each has one table.
std::vector<const SuiteEntry*> grouped_by_benchmark(const Suite& suite) {
  std::map<const Benchmark*, size_t> ranks;
  std::vector<const SuiteEntry*> entries;
  for (const SuiteEntry& entry : suite.entries) {
    ranks.try_emplace(entry.benchmark, ranks.size());
    entries.push_back(&entry);
  }
  std::ranges::stable_sort(entries, {}, [&](const SuiteEntry* entry) { return ranks.at(entry->benchmark); });
  return entries;
}

class PlanBuilder {
 public:
  PlanBuilder(const Suite& suite, const Overrides& overrides, const Planner& planner)
      : suite_(suite), overrides_(overrides), planner_(planner) {}

  SweepPlan build() {
    check_flags_apply();
    check_size();
    for (const SuiteEntry* entry : grouped_by_benchmark(suite_)) add(*entry);
    check_limits_apply();
    filter_plan(points_, overrides_.filter);
    if (overrides_.ends.forever && points_.size() > 1)
      throw UsageError("--forever measures one point; give each axis one value, or use --duration");
    SweepPlan plan{.shuffled = overrides_.shuffle.value_or(suite_.shuffle), .warnings = std::move(warnings_)};
    const ExtraTime usual = suite_.criteria.thresholds.empty() ? ExtraTime{} : extra_time_of_a_gate;
    plan.extra_time = overrides_.extra_time.value_or(suite_.extra_time.value_or(usual));
    // A count on the command line is exact, unless time beyond it is given there too.
    plan.adds_repetitions =
        !plan.extra_time.is_none() && (overrides_.extra_time || !overrides_.settings.repetitions);
    plan.cautions = cautions();
    for (Point& point : points_) {
      auto settings = origins_.at(point.name).settings;
      plan.points.push_back({std::move(point), std::move(settings)});
    }
    return plan;
  }

 private:
  struct Origin {
    const SuiteEntry* entry;
    std::shared_ptr<const Settings> settings;
    size_t position;
  };

  std::vector<std::string> cautions() const {
    std::vector<std::string> all;
    if (!suite_.caution.empty()) all.push_back(suite_.caution);
    const auto add = [&](const Point& point) {
      if (!point.benchmark->caution.empty()) add_once(all, point.benchmark->caution);
    };
    for (const Point& point : points_) {
      add(point);
      std::ranges::for_each(point.concurrent, add);
    }
    return all;
  }

  void check_flags_apply() const {
    for (const auto& sweep : overrides_.sweeps) {
      const AnyAxis& axis = *find_axis(sweep.first);
      const auto takes_it = [&](const SuiteEntry& entry) {
        return entry.benchmark->allows(axis, sweep.second);
      };
      if (std::ranges::any_of(suite_.entries, takes_it)) continue;
      throw UsageError(fmt::format("{} is not an axis of '{}'; 'rdmabench list {}' shows its axes",
                                   axis.flag(), suite_.name, suite_.entries.front().benchmark->name));
    }
  }

  void check_limits_apply() {
    for (const SuiteLimit& limit : suite_.criteria.limits) {
      const PointFilter filter(limit.points);
      if (std::ranges::any_of(points_, [&](const Point& point) { return filter.takes(point.name); }))
        continue;
      warnings_.push_back(
          fmt::format("{}: no point matches '{}', so this limit has nothing to judge; --benchmark_list_tests "
                      "shows their names",
                      limit.place, limit.points));
    }
  }

  Sweeps sweeps_of(const SuiteEntry& entry) const {
    Sweeps sweeps = entry.sweeps;
    for (const auto& [name, text] : overrides_.sweeps) {
      const std::string part = entry.benchmark->allowed_part(*find_axis(name), text);
      if (!part.empty()) sweeps[name] = part;
    }
    return sweeps;
  }

  // Making a million points takes a gigabyte, so those that are spelled out are counted first.
  void check_size() const {
    double points = 0;
    for (const SuiteEntry& entry : suite_.entries) {
      double product = 1;
      for (const auto& [name, text] : sweeps_of(entry))
        product *= static_cast<double>(parse_sweep(*find_axis(name), text).size());
      // make_plan() says so of one entry that is too large alone.
      if (product > most_points) continue;
      points += product;
      if (points > most_points) refuse_size(entry);
    }
  }

  [[noreturn]] static void refuse_size(const SuiteEntry& entry) {
    throw UsageError(
        fmt::format("{}: the suite has over {} points; give it fewer", entry.place, most_points));
  }

  std::vector<Point> expand(const SuiteEntry& entry, const Sweeps& sweeps) const {
    try {
      return planner_(*entry.benchmark, sweeps);
    } catch (const UsageError& error) {
      if (entry.place.empty()) throw;
      throw UsageError(fmt::format("{}: {}", entry.place, error.what()));
    }
  }

  Point flow_group(const SuiteEntry& group) const {
    const std::vector<Point> shapes = expand(group, group.sweeps);
    std::vector<std::string> swept;
    const Params first = shapes.front().requested();
    for (const Point& shape : shapes) {
      const NamedValues values = shape.requested().values();
      for (const auto& [name, value] : values.items) {
        if (!first.has(name) || first.at(name) != value) add_once(swept, name);
      }
    }
    if (shapes.size() > 1) {
      throw UsageError(fmt::format(
          "{}: flows that run beside a benchmark cannot be swept; give one value for {} in their \"axes\"",
          group.place, fmt::join(swept, " and ")));
    }
    Point point = shapes.front();
    point.name = group.name;
    point.path = group.path;
    return point;
  }

  std::vector<Point> points_of(const SuiteEntry& entry) const {
    if (entry.repeated) return {*entry.repeated};
    std::vector<Point> groups;
    groups.reserve(entry.with.size());
    for (const SuiteEntry& group : entry.with) groups.push_back(flow_group(group));
    std::vector<Point> points = expand(entry, sweeps_of(entry));
    for (Point& point : points) point.add_concurrent(groups);
    return points;
  }

  void add(const SuiteEntry& entry) {
    auto settings = std::make_shared<Settings>(overrides_.ends);
    settings->duration = entry.benchmark->duration.value_or(settings->duration);
    for (const GivenSettings* given : {&suite_.settings, &entry.settings, &overrides_.settings})
      given->apply_to(*settings);
    if (entry.repeated) take_settings_without_keys(*settings, Params(entry.repeated->in_force), overrides_);
    if (!settings->verify && (settings->soak || settings->check_messages > 0))
      throw UsageError("--soak and --check-messages are for the payload check, which is off; give --verify");
    for (Point& point : points_of(entry)) {
      const auto [first, is_new] = origins_.try_emplace(point.name, Origin{&entry, settings, points_.size()});
      if (is_new) {
        points_.push_back(std::move(point));
      } else if (!measure_alike(*first->second.settings, *settings)) {
        note_clash(point.name, *first->second.entry, entry);
      } else if (Point& known = points_[first->second.position];
                 point.values.items.size() > known.values.items.size()) {
        // It asks for a value that names leave out, where the other leaves the choice open.
        known = std::move(point);
      }
    }
    if (points_.size() > most_points) refuse_size(entry);
  }

  // A flag may take away the very axis that kept two entries apart, which is no mistake in the suite.
  void note_clash(const std::string& name, const SuiteEntry& first, const SuiteEntry& second) {
    if (overrides_.sweeps.empty()) {
      throw UsageError(fmt::format(
          "{}: the point {} is also in {}, with other settings, and two points cannot share a name; take it "
          "out of one",
          second.place, name, first.place));
    }
    add_once(
        warnings_,
        fmt::format("{}: with these flags it has points of {}; they are measured once, with the settings "
                    "of that entry",
                    second.place, first.place));
  }

  const Suite& suite_;
  const Overrides& overrides_;
  const Planner& planner_;
  std::vector<Point> points_;
  std::unordered_map<std::string, Origin> origins_;
  std::vector<std::string> warnings_ = suite_.warnings;
};

}  // namespace

SweepPlan plan_sweep(const Suite& suite, const Overrides& overrides, const Planner& planner) {
  return PlanBuilder(suite, overrides, planner).build();
}

}  // namespace rdmabench
