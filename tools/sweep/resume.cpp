#include "tools/sweep/resume.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <unordered_map>

#include "common/error.hpp"
#include "tools/sweep/record.hpp"

namespace rdmabench {

void refuse_changes(const char* what, std::vector<std::string> differences) {
  constexpr size_t most_named = 6;
  if (differences.empty()) return;
  if (const size_t count = differences.size(); count > most_named) {
    differences.resize(most_named);
    differences.push_back(fmt::format("and {} more", count - most_named));
  }
  throw UsageError(fmt::format(
      "cannot resume, because the {} has changed: {}. Put that back, or leave out --resume to start "
      "afresh",
      what, fmt::join(differences, "; ")));
}

namespace {

// These follow from more than a result records of the set-up, such as the devices' queue limits.
std::vector<std::string> changes_in_force(const PointResult& before, const PointResult& now) {
  std::vector<std::string> differences;
  for (const auto& [name, value] : now.params.items) {
    const Value* earlier = before.params.find(name);
    // Which node has an idle CPU changes from moment to moment. One that was asked for is in the name.
    if ((earlier != nullptr && *earlier == value) || name.ends_with("_node")) continue;
    // This one is no setting, and so cannot be put back.
    if (name == "samples_arrivals") continue;
    differences.push_back(fmt::format("for {}, {} was {} and is now {}", now.name, name,
                                      earlier != nullptr ? to_text(*earlier) : "not set", to_text(value)));
  }
  return differences;
}

BegunPoint take_up_point(PointResult point, const PointResult& prepared, int repetitions, bool may_get_more) {
  const bool has_ended = point.status != Status::ok ||
                         (!may_get_more && std::cmp_greater_equal(point.repetitions.size(), repetitions));
  if (is_unfinished(point)) {
    std::erase(point.warnings, unfinished_warning);
    Params params(point.params);
    params.set("repetitions", int64_t{repetitions});
    point.params = params.values();
  }
  // A repetition that broke off is measured again.
  if (!has_ended) {
    std::erase_if(point.intervals,
                  [&](const Interval& interval) { return interval.repetition >= point.repetitions.size(); });
  }
  if (prepared.status == Status::skipped && !has_ended) {
    refuse_changes("set-up", {fmt::format("{} can no longer run ({})", point.name, *prepared.reason)});
  }
  if (prepared.status != Status::skipped && point.status != Status::skipped)
    refuse_changes("plan or the set-up", changes_in_force(point, prepared));
  return {std::move(point), has_ended};
}

}  // namespace

void keep_earlier_defaults(SweepPlan& plan, const Result& earlier) {
  leave_out_new_transports(plan, earlier);
  std::unordered_map<std::string_view, const NamedValues*> params;
  for (const PointResult& point : earlier.points) params.emplace(point.name, &point.params);
  for (PlannedPoint& planned : plan.points) {
    const auto begun = params.find(planned.point.name);
    if (begun == params.end() || !planned.point.in_force.items.empty()) continue;
    for (const AnyAxis* each : all_axes()) {
      const AnyAxis& axis = *each;
      const bool has_changed = axis.first_default || each == &axis::isolation || each == &axis::inline_limit;
      const Value* value = has_changed ? begun->second->find(axis.name) : nullptr;
      if (value != nullptr) planned.point.in_force.items.emplace_back(axis.name, *value);
    }
  }
}

BegunPoints take_up(Result& earlier, const Result& set_up, const SweepPlan& plan,
                    const std::vector<PointResult>& prepared) {
  if (!earlier.complete && !earlier.sections.contains(plan_section)) {
    throw UsageError(
        "cannot resume, because the result has no record of its plan: it is not from 'run', or from an older "
        "one. Leave out --resume to start afresh");
  }
  refuse_changes("set-up", set_up_differences(earlier, set_up));
  refuse_changes("plan", plan_differences(earlier, plan));

  std::unordered_map<std::string_view, size_t> positions;
  for (const PointResult& point : prepared) positions.emplace(point.name, positions.size());
  BegunPoints points;
  for (PointResult& point : std::exchange(earlier.points, {})) {
    const auto found = positions.find(point.name);
    if (found == positions.end()) refuse_changes("plan", {point.name + " is no longer planned"});
    // It was kept only for the series of a stream that the run's end broke off.
    if (point.repetitions.empty() && point.reason && point.reason == earlier.stopped) continue;
    const size_t position = found->second;
    // Rates of sending and of arriving must not be averaged.
    if (is_unfinished(point) && prepared[position].params.find("samples_arrivals") != nullptr &&
        point.params.find("samples_arrivals") == nullptr)
      continue;
    points[position] = take_up_point(std::move(point), prepared[position],
                                     plan.points[position].settings->repetitions, plan.adds_repetitions);
  }
  for (size_t position = 0; earlier.complete && position < prepared.size(); ++position) {
    if (!points.contains(position)) refuse_changes("plan", {prepared[position].name + " is new"});
  }
  return points;
}

}  // namespace rdmabench
