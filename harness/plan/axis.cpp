#include "harness/plan/axis.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "common/error.hpp"
#include "common/range.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace rdmabench {
namespace {

bool is_numeric(const AnyAxis& axis) {
  return axis.kind != AnyAxis::Kind::choice && axis.kind != AnyAxis::Kind::toggle &&
         axis.kind != AnyAxis::Kind::text;
}

bool is_normal(const AnyAxis& axis, const std::string& text) {
  try {
    return axis.normalize(text) == text;
  } catch (const UsageError&) {
    return false;
  }
}

int64_t parse_nanoseconds(std::string_view text) {
  return parse_duration(text).count();
}

int64_t parse_per_second(std::string_view text) {
  const std::string lower = lower_case(text);
  for (const std::string_view unit :
       {"ops/s", "op/s", "ops", "pps", "bits/s", "bit/s", "b/sec", "b/s", "bps", "bit"}) {
    if (lower.ends_with(unit)) return parse_count(text.substr(0, text.size() - unit.size()));
  }
  return parse_count(text);
}

std::vector<Value> parse_rates(const std::string& item) {
  if (item.find("Bps") != std::string::npos || item.find("B/s") != std::string::npos)
    throw UsageError(
        fmt::format("'{}' is in bytes; give bits, like 10Gbps, or operations, like 2Mops", item));
  const std::string lower = lower_case(item);
  const bool in_bits = lower.find('b') != std::string::npos;
  if (in_bits && lower.find("op") != std::string::npos)
    throw UsageError(fmt::format("'{}' mixes bits and operations; use one unit in a range", item));
  std::vector<Value> rates;
  for (const int64_t rate : expand_range(item, parse_per_second))
    rates.push_back(in_bits ? Value(fmt::format("{}bps", rate)) : Value(rate));
  return rates;
}

std::vector<Value> parse_item(const AnyAxis& axis, const std::string& item) {
  if (axis.kind == AnyAxis::Kind::text) return {axis.normalize(item)};
  std::string word = lower_case(item);
  std::ranges::replace(word, '_', '-');
  if (axis.kind == AnyAxis::Kind::toggle) {
    if (word == "on" || word == "true" || word == "yes" || word == "1") return {true};
    if (word == "off" || word == "false" || word == "no" || word == "0") return {false};
  }

  if (const size_t colon = word.find(':');
      colon != std::string::npos && std::ranges::count(axis.all_words(), word.substr(0, colon) + ":N") > 0 &&
      std::isdigit(static_cast<unsigned char>(word[colon + 1])) != 0) {
    std::vector<Value> numbered;
    // GPUs are counted, so "0..7" does not double here.
    const bool is_plain_range = word.find("..") != std::string::npos && word.find('+') == std::string::npos;
    for (const int64_t number :
         expand_range(word.substr(colon + 1) + (is_plain_range ? "+1" : ""), parse_count))
      numbered.emplace_back(fmt::format("{}:{}", word.substr(0, colon), number));
    return numbered;
  }
  const bool is_word = word.empty() || (word.front() >= 'a' && word.front() <= 'z');
  if (!is_numeric(axis) || is_word) return {word};
  if (axis.kind == AnyAxis::Kind::rate) return parse_rates(item);
  const auto numbers = expand_range(item, axis.kind == AnyAxis::Kind::time ? parse_nanoseconds : parse_size);
  return {numbers.begin(), numbers.end()};
}

AxisList& axis_registry() {
  static AxisList axes;
  return axes;
}

}  // namespace

void add_axis(AnyAxis& axis) {
  const bool has_default = !std::holds_alternative<int64_t>(axis.fallback);
  if (axis.kind == AnyAxis::Kind::toggle && !has_default) axis.fallback = false;
  if (axis.kind == AnyAxis::Kind::choice && !has_default) axis.fallback = axis.words.at(0);
  if (axis.kind != AnyAxis::Kind::choice && axis.fallback == automatic)
    axis.words.insert(axis.words.begin(), "auto");
  axis_registry().push_back(&axis);
}

const AxisList& all_axes() {
  return axis_registry();
}

AxisList operator+(AxisList first, const AxisList& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::optional<int64_t> bit_rate_of(const Value& value) {
  const auto* word = std::get_if<std::string>(&value);
  if (word == nullptr || !word->ends_with("bps")) return std::nullopt;
  return to_unsigned(word->substr(0, word->size() - 3));
}

std::string AnyAxis::flag() const {
  std::string text = "--" + (kind == Kind::time ? name.substr(0, name.rfind("_ns")) : name);
  std::ranges::replace(text, '_', '-');
  return text;
}

bool AnyAxis::accepts(const Value& value) const {
  if (kind == Kind::rate && bit_rate_of(value) > 0) return true;
  if (const auto* word = std::get_if<std::string>(&value)) {
    if (kind == Kind::text) return is_normal(*this, *word);
    const size_t colon = word->find(':');
    if (colon == std::string::npos) return std::ranges::count(all_words(), *word) > 0;
    return to_unsigned(word->substr(colon + 1)) &&
           std::ranges::count(all_words(), word->substr(0, colon) + ":N") > 0;
  }
  const auto* number = std::get_if<int64_t>(&value);
  if (number == nullptr) return kind == Kind::toggle;
  return is_numeric(*this) && *number >= min && *number <= max &&
         (!power_of_two || std::has_single_bit(static_cast<uint64_t>(*number)));
}

std::string AnyAxis::describe_values() const {
  if (kind == Kind::toggle) return "on, off";
  if (kind == Kind::text) return "text; separate several values with ';'";
  std::vector<std::string> parts;
  if (kind == Kind::rate) {
    parts.emplace_back("a rate above 0, like 2Mops or 10Gbps");
  } else if (kind == Kind::time) {
    parts.push_back(fmt::format("a time like 5us, from {} to {}", format(min), format(max)));
  } else if (kind != Kind::choice) {
    const bool bounded = max < std::numeric_limits<int64_t>::max();
    parts.push_back(fmt::format("{} from {}{}", power_of_two ? "a power of two" : "a number", min,
                                bounded ? fmt::format(" to {}", max) : " up"));
  }
  std::ranges::copy(all_words(), std::back_inserter(parts));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string AnyAxis::format(const Value& value) const {
  const auto* number = std::get_if<int64_t>(&value);
  if (const auto bits = bit_rate_of(value)) return format_rate(static_cast<double>(*bits), "b/s");
  if (number == nullptr) return to_text(label(value));
  if (kind == Kind::time) return format_duration(Duration(*number));
  if (kind == Kind::rate) return format_rate(static_cast<double>(*number), "ops/s");
  return kind == Kind::bytes ? format_size(*number) : to_text(value);
}

Value AnyAxis::label(const Value& value) const {
  return kind == Kind::text ? Value(split(to_text(value), '=').front()) : value;
}

const AnyAxis* find_axis(std::string_view name) {
  std::string wanted(name);
  std::ranges::replace(wanted, '-', '_');
  const auto found = std::ranges::find_if(all_axes(), [&](const AnyAxis* axis) {
    return axis->name == wanted || (axis->kind == AnyAxis::Kind::time && axis->name == wanted + "_ns");
  });
  return found == all_axes().end() ? nullptr : *found;
}

std::vector<SweepItem> parse_sweep(const AnyAxis& axis, std::string_view text) {
  std::vector<SweepItem> items;
  try {
    for (const std::string& item : split(text, axis.separator())) {
      if (item.starts_with('=') && axis.kind != AnyAxis::Kind::text) {
        const AnyAxis* other = find_axis(trim(item.substr(1)));
        if (other == nullptr || other == &axis) {
          throw UsageError(fmt::format("'{}' names no other axis; 'rdmabench list axes' shows them", item));
        }
        items.push_back({.same_as = other->name});
        continue;
      }
      for (Value& value : parse_item(axis, item)) {
        if (!axis.accepts(value)) {
          throw UsageError(
              fmt::format("'{}' is not allowed; use {}", to_text(value), axis.describe_values()));
        }
        items.push_back({.value = std::move(value)});
      }
      if (items.size() > most_values_in_range)
        throw UsageError(fmt::format("there are over {} values; give fewer", most_values_in_range));
    }
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", axis.flag(), error.what()));
  }
  return items;
}

std::string load_sweep(const AnyAxis& axis, const std::string& text) {
  if (axis.load == nullptr) return text;
  std::vector<std::string> items = split(text, axis.separator());
  std::ranges::transform(items, items.begin(), axis.load);
  return fmt::format("{}", fmt::join(items, std::string{axis.separator()}));
}

}  // namespace rdmabench
