#include "harness/plan/extension_point.hpp"

#include <fmt/format.h>

#include "common/error.hpp"

namespace rdmabench {

const AnyAxis& axis_called(const std::string& name) {
  if (const AnyAxis* axis = find_axis(name)) return *axis;
  throw UsageError(fmt::format(
      "a benchmark names the axis '{}', and there is none; 'rdmabench list axes' shows them", name));
}

Value one_value(const AnyAxis& axis, const std::string& text) {
  const std::vector<SweepItem> items = parse_sweep(axis, text);
  if (items.size() == 1 && items.front().same_as.empty()) return items.front().value;
  throw UsageError(fmt::format("a benchmark gives {} '{}', where it needs one value", axis.flag(), text));
}

std::string ExtensionPoint::text(const std::string& axis) const {
  return to_text(value_of(axis));
}

int64_t ExtensionPoint::number(const std::string& axis) const {
  if (const auto* number = std::get_if<int64_t>(&value_of(axis))) return *number;
  throw UsageError(
      fmt::format("this benchmark needs a number for {}, not '{}'", axis_called(axis).flag(), text(axis)));
}

void ExtensionPoint::choose(const std::string& axis, const std::string& value) {
  if (value_of(axis) == automatic) params_.set(axis_called(axis), one_value(axis_called(axis), value));
}

const Value& ExtensionPoint::value_of(const std::string& axis) const {
  if (const Value* value = params_.values().find(axis_called(axis))) return *value;
  throw UsageError(
      fmt::format("a benchmark uses the axis '{}' without listing it; add it to its defaults", axis));
}

}  // namespace rdmabench
