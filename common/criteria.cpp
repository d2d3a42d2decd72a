#include "common/criteria.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "common/error.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace rdmabench {
namespace {

struct Amount {
  double number;
  std::string unit;
};

std::optional<Amount> split_amount(std::string_view text) {
  text = trim(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || !std::isfinite(number) || number < 0) return std::nullopt;
  return Amount{number, std::string(trim({end, text.end()}))};
}

// Takes a decimal prefix off the unit, and into the number.
Amount without_prefix(Amount amount) {
  const size_t power = std::string_view("kmgt").find(lower_case(amount.unit)[0]);
  if (power == std::string_view::npos) return amount;
  return {amount.number * std::pow(1e3, power + 1), amount.unit.substr(1)};
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

// The number, with any decimal prefix, if one of those units follows it.
std::optional<double> prefixed(const Amount& amount, std::initializer_list<std::string_view> units) {
  const Amount bare = without_prefix(amount);
  return is_one_of(bare.unit, units) ? std::optional(bare.number) : std::nullopt;
}

double parse_bound(const Metric& metric, std::string_view text) {
  // Text that is no amount gets a unit that no metric takes.
  const Amount amount = split_amount(text).value_or(Amount{0, "%%"});
  const Amount lower{amount.number, lower_case(amount.unit)};
  const bool is_time = !amount.unit.empty() && !amount.unit.starts_with('%');
  const auto nanoseconds = [&] { return static_cast<double>(parse_duration(text).count()); };
  std::optional<double> bound;
  std::string_view examples;
  switch (metric.unit) {
    case MetricUnit::ns:
      // A bare number is seconds in every flag, and nanoseconds by the metric's name.
      if (is_time) bound = nanoseconds();
      examples = "3us or 800ns";
      break;
    case MetricUnit::seconds:
      if (is_time || amount.unit.empty()) bound = nanoseconds() / 1e9;
      examples = "2s or 50ms";
      break;
    case MetricUnit::ns_per_byte:
      if (is_one_of(amount.unit, {"", "ns", "ns/B", "ns/byte"})) bound = amount.number;
      examples = "0.2ns/B";
      break;
    case MetricUnit::ratio:
      if (is_one_of(amount.unit, {"", "x", "%"})) bound = amount.number / (amount.unit == "%" ? 100 : 1);
      examples = "1.5 or 90%";
      break;
    case MetricUnit::bits_per_second:
      // By case, since GB/s would be bytes.
      bound = prefixed(amount, {"", "bps", "b/s", "bit/s", "bits/s", "b/sec"});
      examples = "90Gbps or 90% of line rate";
      break;
    case MetricUnit::ops_per_second:
      bound = prefixed(lower, {"", "ops", "ops/s", "op/s", "pps"});
      examples = "2Mops";
      break;
    case MetricUnit::files_per_second:
      bound = prefixed(lower, {"", "files/s"});
      examples = "5000 or 5k";
      break;
    case MetricUnit::bytes:
      bound = prefixed(amount, {"", "B"});
      examples = "500kB or 2MB";
      break;
    case MetricUnit::count:
      bound = prefixed(lower, {""});
      examples = "0 or 10k";
      break;
  }
  if (bound) return *bound;
  throw UsageError(fmt::format("'{}' is not a value of {}; write it like {}", text, metric.name, examples));
}

std::optional<double> share_of_line_rate(std::string_view text) {
  const auto amount = split_amount(text);
  if (!amount) return std::nullopt;
  std::string words = lower_case(amount->unit);
  std::erase_if(words, [](char letter) { return letter == ' ' || letter == '-' || letter == '_'; });
  if (!is_one_of(words, {"%oflinerate", "%ofthelinerate", "%linerate"})) return std::nullopt;
  return amount->number / 100;
}

}  // namespace

Threshold parse_threshold(std::string_view metric, std::string_view text) {
  const Metric* judged = trim(metric) == "all" ? nullptr : &metric_named(metric);
  if (judged != nullptr && judged->better == Better::neither) {
    throw UsageError(fmt::format(
        "{} is neither better nor worse when it rises, so it takes no threshold; put a limit on it instead",
        judged->name));
  }
  const auto amount = split_amount(text);
  if (!amount || !is_one_of(amount->unit, {"", "%"}) || amount->number == 0)
    throw UsageError(fmt::format("'{}' is not a threshold; write a percentage above 0, like 5%", text));
  if (amount->unit.empty() && amount->number < 1) {
    throw UsageError(fmt::format("the threshold '{}' can be read two ways; write {:g}% or {:g}%", text,
                                 amount->number * 100, amount->number));
  }
  if (amount->number >= 100 && (judged == nullptr || judged->better == Better::higher)) {
    throw UsageError(fmt::format(
        "no rate can fall by '{}'; use less than 100%, or give that threshold to a latency alone", text));
  }
  return {judged == nullptr ? "all" : judged->name, amount->number / 100};
}

AbsoluteLimit parse_limit(std::string_view text) {
  text = trim(text);
  const size_t sign = text.find_first_of("<>");
  if (sign == std::string_view::npos || sign == 0) {
    throw UsageError(fmt::format(
        "'{}' is not a limit; write it like 'latency_p99_ns <= 3us' or 'bits_per_second >= 90% of line rate'",
        text));
  }
  const Metric& metric = metric_named(trim(text.substr(0, sign)));
  AbsoluteLimit limit{std::string(text), metric.name};
  const bool or_equal = text.substr(sign + 1).starts_with('=');
  using enum AbsoluteLimit::Relation;
  limit.relation = text[sign] == '>' ? (or_equal ? at_least : above) : (or_equal ? at_most : below);

  const std::string_view bound = trim(text.substr(sign + (or_equal ? 2 : 1)));
  const auto share = share_of_line_rate(bound);
  if (share && metric.unit != MetricUnit::bits_per_second)
    throw UsageError(fmt::format("'{}': a share of the line rate is a limit on bits_per_second", text));
  limit.of_line_rate = share.has_value();
  limit.bound = share ? *share : parse_bound(metric, bound);
  return limit;
}

}  // namespace rdmabench
