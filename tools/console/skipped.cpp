#include "tools/console/skipped.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "common/error.hpp"
#include "common/text.hpp"

namespace rdmabench {
namespace {

struct Group {
  std::string key;
  std::vector<const PointResult*> points;
};

// In the order first seen.
template <typename KeyOf>
std::vector<Group> group_by(Points points, const KeyOf& key_of) {
  std::vector<Group> groups;
  std::unordered_map<std::string, size_t> positions;
  for (const PointResult* point : points) {
    const auto [entry, is_new] = positions.try_emplace(key_of(*point), groups.size());
    if (is_new) groups.push_back({.key = entry->first});
    groups[entry->second].points.push_back(point);
  }
  return groups;
}

std::vector<Group> group_by_axis(Points points, const std::string& name) {
  return group_by(points, [&](const PointResult& point) {
    const Value* value = point.axes.find(name);
    if (value != nullptr && shown_value(point, name) == "-") return std::string("-");
    return value != nullptr ? format_value(name, *value) : "default";
  });
}

// Points that are not every combination of their values are split, by the first axis that varies, until they
// are: a line never names a point that ran.
std::string describe_points(Points points) {
  std::vector<std::string> words;
  std::vector<Group> parts;
  size_t combinations = 1;
  for (const std::string& name : axis_names(points)) {
    std::vector<Group> values = group_by_axis(points, name);
    if (values.size() == 1 && values.front().key == "-") continue;
    combinations = std::min(combinations * values.size(), points.size() + 1);
    if (!words.empty()) words.back() += ';';
    words.push_back(printable(name));
    for (const Group& value : values) words.push_back(value.key + (&value == &values.back() ? "" : ","));
    if (parts.empty() && values.size() > 1) parts = std::move(values);
  }
  if (words.empty()) return "";
  if (combinations <= points.size()) return wrap("    ", words, " ");
  std::string text;
  for (const Group& part : parts) text += describe_points(part.points);
  return text;
}

}  // namespace

std::vector<BenchmarkPoints> by_benchmark(const std::vector<PointResult>& points) {
  std::vector<BenchmarkPoints> groups;
  for (const PointResult& point : points) {
    auto group = std::ranges::find(groups, point.benchmark, &BenchmarkPoints::benchmark);
    if (group == groups.end()) group = groups.insert(group, {point.benchmark});
    (point.status == Status::skipped ? group->skipped : group->runnable).push_back(&point);
  }
  return groups;
}

std::string describe_skipped(Points points) {
  const auto reason_of = [](const PointResult& point) { return point.reason.value_or("no reason given"); };
  std::string text;
  for (const Group& group : group_by(points, reason_of)) {
    text += fmt::format("Skipped {}: {}\n", counted(group.points.size(), "point"), printable(group.key));
    text += describe_points(group.points);
  }
  return text;
}

}  // namespace rdmabench
