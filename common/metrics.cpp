#include "common/metrics.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "common/error.hpp"
#include "common/json.hpp"
#include "common/nearest.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace rdmabench {
namespace {

constexpr std::string_view metric_rows =
#include "metrics.inc"
    ;

Metric metric_from(const Json& row) {
  using enum MetricUnit;
  static const std::map<std::string, MetricUnit> units = {{"ops_per_second", ops_per_second},
                                                          {"bits_per_second", bits_per_second},
                                                          {"files_per_second", files_per_second},
                                                          {"ns", ns},
                                                          {"seconds", seconds},
                                                          {"ns_per_byte", ns_per_byte},
                                                          {"ratio", ratio},
                                                          {"bytes", bytes},
                                                          {"count", count}};
  static const std::map<std::string, Better> directions = {
      {"higher", Better::higher}, {"lower", Better::lower}, {"neither", Better::neither}};
  const auto text = [&](const char* key) { return row.at(key).get<std::string>(); };
  return {.name = text("name"),
          .short_name = row.value("short_name", ""),
          .title = text("title"),
          .unit = units.at(text("unit")),
          .better = directions.at(text("better")),
          .heading = row.value("heading", text("title")),
          .prometheus = row.value("prometheus", text("name")),
          .help = text("help")};
}

constexpr std::string_view counter_suffix = "_per_operation";
constexpr std::string_view class_prefix = "class";

const Metric* find_in_table(std::string_view name) {
  const auto table = all_metrics();
  const auto found = std::ranges::find(table, name, &Metric::name);
  return found == table.end() ? nullptr : &*found;
}

std::optional<Metric> counter_metric(const std::string& name) {
  if (!name.ends_with(counter_suffix) ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos)
    return std::nullopt;
  std::string title = name;
  std::ranges::replace(title, '_', ' ');
  return Metric{name,          "",    title, MetricUnit::ratio,
                Better::lower, title, name,  "a counter of the kernel, for each operation"};
}

std::optional<Metric> class_metric(const std::string& name) {
  const size_t end = name.find('_');
  if (!name.starts_with(class_prefix) || end == std::string::npos) return std::nullopt;
  const auto number = to_unsigned(name.substr(class_prefix.size(), end - class_prefix.size()));
  const Metric* whole = find_in_table(name.substr(end + 1));
  if (!number || whole == nullptr) return std::nullopt;
  const std::string of_class = fmt::format(" of class {}", *number);
  return Metric{name,
                "",
                whole->title + of_class,
                whole->unit,
                whole->better,
                whole->heading + of_class,
                name.substr(0, end + 1) + whole->prometheus,
                fmt::format("{}, for class {} alone", whole->help, *number)};
}

const Metric* find_derived(std::string_view name) {
  static std::mutex mutex;
  static std::map<std::string, Metric> known;
  const std::string key(name);
  auto metric = class_metric(key);
  if (!metric) metric = counter_metric(key);
  if (!metric) return nullptr;
  const std::scoped_lock lock(mutex);
  return &known.try_emplace(key, std::move(*metric)).first->second;
}

}  // namespace

std::span<const Metric> all_metrics() {
  static const std::vector<Metric> table = [] {
    std::vector<Metric> metrics;
    for (const Json& row : parse_json(metric_rows)) metrics.push_back(metric_from(row));
    return metrics;
  }();
  return table;
}

std::string metric_of_counter(const std::string& counter) {
  return counter + std::string(counter_suffix);
}

std::string name_of_class(size_t index) {
  return fmt::format("{}{}", class_prefix, index + 1);
}

bool is_derived(std::string_view metric) {
  return find_in_table(metric) == nullptr && find_derived(metric) != nullptr;
}

const Metric* find_metric(std::string_view name) {
  const Metric* listed = find_in_table(name);
  return listed != nullptr ? listed : find_derived(name);
}

const Metric& metric_named(std::string_view typed) {
  const std::string spelled = lower_case(trim(typed));
  if (const Metric* metric = find_metric(spelled)) return *metric;
  std::vector<std::string> spellings;
  for (const Metric& metric : all_metrics()) {
    for (const std::string& spelling : {metric.name, metric.short_name}) {
      if (spelling.empty()) continue;
      if (spelling == spelled) return metric;
      spellings.push_back(spelling);
    }
  }
  throw UsageError(
      fmt::format("there is no metric '{}'; the nearest is {}, and 'rdmabench list metrics' has all", typed,
                  metric_named(nearest_word(spelled, spellings)).name));
}

std::string format_metric(std::string_view name, double value, int decimals_of_ratio) {
  if (const Metric* metric = find_metric(name)) {
    switch (metric->unit) {
      case MetricUnit::ops_per_second:
        return format_rate(value, "ops/s");
      case MetricUnit::bits_per_second:
        return format_rate(value, "b/s");
      case MetricUnit::files_per_second:
        return format_rate(value, "files/s");
      case MetricUnit::ns:
        return format_time(value);
      case MetricUnit::seconds:
        return format_time(value * 1e9);
      case MetricUnit::ns_per_byte:
        return value < 1 ? fmt::format("{:.3f} ns/B", value) : format_time(value) + "/B";
      case MetricUnit::ratio:
        return fmt::format("{:.{}f}", value, decimals_of_ratio);
      case MetricUnit::bytes:
        return format_rate(value, "B");
      case MetricUnit::count:
        return fmt::format("{:.0f}", value);
    }
  }
  return fmt::format("{:g}", value);
}

}  // namespace rdmabench
