#include "harness/plan/plan.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>
#include <unordered_map>

#include "common/error.hpp"
#include "common/point_filter.hpp"
#include "common/text.hpp"
#include "harness/plan/axis.hpp"

namespace rdmabench {
namespace {

struct Dimension {
  const AnyAxis* axis;
  std::vector<SweepItem> items;
  bool is_key;
};

// The key axes, then the others in alphabetical order.
std::vector<Dimension> dimensions_of(const Benchmark& benchmark, const Surroundings& surroundings) {
  const auto& sweeps = surroundings.sweeps;
  std::vector<Dimension> dimensions;
  for (const KeyAxis& key : benchmark.axes) {
    const AnyAxis* axis = find_axis(key.name);
    const auto given = sweeps.find(key.name);
    const std::string text = given != sweeps.end() ? given->second
                             : key.sweep_here      ? key.sweep_here(surroundings)
                                                   : key.sweep;
    dimensions.push_back({axis, parse_sweep(*axis, text), true});
  }
  for (const auto& [name, text] : sweeps) {
    if (benchmark.is_key(name)) continue;
    const AnyAxis* axis = find_axis(name);
    if (axis == nullptr || !benchmark.allows(*axis, text)) {
      throw UsageError(fmt::format("{0} is not an axis of '{1}'; 'rdmabench list {1}' shows its axes",
                                   axis != nullptr ? axis->flag() : "--" + name, benchmark.name));
    }
    dimensions.push_back({axis, parse_sweep(*axis, text), false});
  }
  return dimensions;
}

// On a device without RC, the transport that takes its place is part of the name like one that was given.
void choose_transport(std::vector<Dimension>& dimensions, const Benchmark& benchmark,
                      const Surroundings& here) {
  const auto given = std::ranges::find(dimensions, &axis::transport, &Dimension::axis);
  if (given != dimensions.end()) {
    for (SweepItem& item : given->items) {
      if (item.value == automatic) item.value = here.usual_transport();
    }
  } else if (benchmark.takes(axis::transport) && !benchmark.defaults.contains(axis::transport) &&
             benchmark.kernel.all.front()->names_destinations &&
             benchmark.kernel.all.front()->sends_messages) {
    const auto place = std::ranges::find_if(dimensions, [](const Dimension& other) {
      return !other.is_key && other.axis->name > axis::transport.name;
    });
    dimensions.insert(place, {&axis::transport, {{here.usual_transport()}}, false});
  }
}

size_t count_combinations(const std::vector<Dimension>& dimensions) {
  size_t count = 1;
  for (const Dimension& dimension : dimensions) {
    count *= dimension.items.size();
    if (count > most_points) {
      throw UsageError(
          fmt::format("the axes multiply to over {} points; give them fewer values", most_points));
    }
  }
  return count;
}

// Follows "=other" to a value.
Value value_of(const AnyAxis& axis, const Benchmark& benchmark,
               const std::map<std::string, const SweepItem*>& chosen) {
  const SweepItem* item = chosen.at(axis.name);
  const std::string followed = item->same_as;
  if (followed.empty()) return item->value;
  const auto refuse = [&](const std::string& cause) {
    return UsageError(fmt::format("{} ={}: {}", axis.flag(), followed, cause));
  };
  for (size_t hops = 0; !item->same_as.empty() && chosen.contains(item->same_as); ++hops) {
    if (hops == chosen.size()) throw refuse("these axes refer to each other; give one of them values");
    item = chosen.at(item->same_as);
  }
  Value value = item->same_as.empty() ? item->value : benchmark.unnamed_value(*find_axis(item->same_as));
  if (value == automatic) throw refuse("that axis is chosen automatically here; give it a value too");
  if (!axis.accepts(value)) {
    throw refuse(fmt::format("'{}' is not allowed; use {}", to_text(value), axis.describe_values()));
  }
  return value;
}

// Scripts split lists of names at spaces and commas.
std::string as_one_word(const std::string& text) {
  std::string word = fmt::format("{}", fmt::join(split(text, ','), "+"));
  std::ranges::replace(word, ' ', '_');
  return word;
}

Point make_point(const Benchmark& benchmark, const std::vector<Dimension>& dimensions, size_t combination) {
  std::map<std::string, const SweepItem*> chosen;
  for (size_t index = dimensions.size(); index-- > 0;) {
    const Dimension& dimension = dimensions[index];
    chosen[dimension.axis->name] = &dimension.items[combination % dimension.items.size()];
    combination /= dimension.items.size();
  }
  Params values;
  for (const Dimension& dimension : dimensions)
    values.set(dimension.axis->name, value_of(*dimension.axis, benchmark, chosen));
  if (benchmark.simplify) benchmark.simplify(values);
  Point point{.benchmark = &benchmark, .name = benchmark.name};
  for (const Dimension& dimension : dimensions) {
    const std::string& name = dimension.axis->name;
    const Value& value = values.at(name);
    const std::string& followed = chosen.at(name)->same_as;
    if (!followed.empty()) point.axes.items.emplace_back(name, "=" + followed);
    if (!dimension.is_key && value == benchmark.default_of(*dimension.axis)) continue;
    point.values.items.emplace_back(name, value);
    if (!dimension.is_key && value == benchmark.unnamed_value(*dimension.axis)) continue;
    Value label = dimension.axis->label(value);
    point.name += fmt::format("/{}:{}", name, as_one_word(to_text(label)));
    if (followed.empty()) point.axes.items.emplace_back(name, std::move(label));
  }
  return point;
}

}  // namespace

Params Point::requested() const {
  Params params;
  for (const AnyAxis* axis : all_axes()) {
    if (const Value* value = values.find(*axis)) {
      params.set(*axis, *value);
    } else if (benchmark->defaults.contains(*axis) ||
               (!axis->recorded_only_if_given && (axis->is_common || benchmark->takes(*axis)))) {
      params.set(*axis, benchmark->default_of(*axis));
    }
  }
  return params;
}

bool Point::ask_as_earlier(const NamedValues& params) {
  Params asked(values);
  const auto differing = std::ranges::find_if(in_force.items, [&](const auto& earlier) {
    const auto& [key, value] = earlier;
    const AnyAxis* axis = find_axis(key);
    const Value* now = params.find(key);
    return axis != nullptr && benchmark->takes(*axis) && axis->accepts(value) && value != automatic &&
           (!asked.has(key) || (asked.is(key, "max") && !asked.is(key, value))) && now != nullptr &&
           *now != value;
  });
  if (differing == in_force.items.end()) return false;
  asked.set(differing->first, differing->second);
  values = asked.values();
  return true;
}

void Point::add_concurrent(std::vector<Point> groups) {
  if (groups.empty()) return;
  concurrent = std::move(groups);
  const std::string names =
      fmt::format("{}", fmt::join(std::views::transform(concurrent, &Point::name), "+"));
  name += fmt::format("/{}:{}", with_axis, names);
  axes.items.emplace_back(with_axis, names);
}

void add_group_params(NamedValues& params, const Point& group, const NamedValues& own) {
  params.items.emplace_back(group.name + ".benchmark", group.benchmark->name);
  if (group.path) params.items.emplace_back(group.name + ".path", group.path->path);
  if (group.path && group.path->is_loopback()) params.items.emplace_back(group.name + ".at", group.path->at);
  for (const auto& [name, value] : own.items) params.items.emplace_back(group.name + '.' + name, value);
}

NamedValues group_params(const NamedValues& params, const std::string& group) {
  NamedValues own;
  for (const auto& [name, value] : params.items) {
    if (name.starts_with(group + '.')) own.items.emplace_back(name.substr(group.size() + 1), value);
  }
  return own;
}

std::vector<Point> make_plan(const Benchmark& benchmark, const Surroundings& surroundings) {
  auto dimensions = dimensions_of(benchmark, surroundings);
  const size_t combinations = count_combinations(dimensions);
  choose_transport(dimensions, benchmark, surroundings);
  std::vector<Point> plan;
  std::unordered_map<std::string, size_t> positions;
  for (size_t combination = 0; combination < combinations; ++combination) {
    Point point = make_point(benchmark, dimensions, combination);
    const auto [known, is_new] = positions.try_emplace(point.name, plan.size());
    if (is_new) {
      plan.push_back(std::move(point));
    } else if (plan[known->second].values.items != point.values.items) {
      throw UsageError(
          fmt::format("two points would be called '{}', since names leave out 'auto' and the value that was "
                      "once the default; give values in place of 'auto'",
                      point.name));
    }
  }
  return plan;
}

void filter_plan(std::vector<Point>& plan, const std::string& expression) {
  PointFilter filter;
  try {
    filter = PointFilter(expression);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("--benchmark_filter: {}", error.what()));
  }
  if (filter.takes_all()) return;
  std::erase_if(plan, [&](const Point& point) { return !filter.takes(point.name); });
  if (plan.empty()) {
    throw UsageError(fmt::format(
        "--benchmark_filter: no point matches '{}'; --benchmark_list_tests shows their names", expression));
  }
}

}  // namespace rdmabench
