#include "common/criteria.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>
#include <optional>
#include <vector>

#include "common/error.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace rdmabench {
namespace {

constexpr auto metric_table = std::to_array<JudgedMetric>({
    {"ops_per_second", "rate", true},
    {"bits_per_second", "bandwidth", true},
    {"latency_min_ns", "min", false},
    {"latency_mean_ns", "mean", false},
    {"latency_p50_ns", "p50", false},
    {"latency_p99_ns", "p99", false},
    {"latency_p999_ns", "p999", false},
    {"latency_max_ns", "max", false},
    {"sent_ops_per_second", "", true},
    {"sent_bits_per_second", "", true},
    {"ops_per_second_per_thread", "", true},
    {"background_bits_per_second", "", true},
    {"worst_interval_bits_per_second", "", true},
    {"swap_success_ratio", "", true},
    {"slowdown_ratio", "", false},
    {"tail_slowdown_ratio", "", false},
});

size_t edits_between(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t index = 1; index < row.size(); ++index) {
      const size_t replaced = diagonal + (letter == to[index - 1] ? 0 : 1);
      diagonal = row[index];
      row[index] = std::min({replaced, row[index] + 1, row[index - 1] + 1});
    }
  }
  return row.back();
}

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

double parse_bound(std::string_view metric, std::string_view text) {
  const auto amount = split_amount(text);
  const auto refuse = [&](std::string_view examples) {
    return UsageError(fmt::format("'{}' is not a value of {}; write it like {}", text, metric, examples));
  };
  if (metric.ends_with("_ns")) {
    // A bare number is seconds in every flag, and nanoseconds by the metric's name.
    if (!amount || amount->unit.empty() || amount->unit == "%") throw refuse("3us or 800ns");
    return static_cast<double>(parse_duration(text).count());
  }
  if (metric.ends_with("_ratio")) {
    if (!amount || !is_one_of(amount->unit, {"", "x", "%"})) throw refuse("1.5 or 90%");
    return amount->unit == "%" ? amount->number / 100 : amount->number;
  }
  const auto rate = amount ? std::optional(without_prefix(*amount)) : std::nullopt;
  if (metric.ends_with("bits_per_second")) {
    // By case, since GB/s would be bytes.
    if (rate && is_one_of(rate->unit, {"", "bps", "b/s", "bit/s", "bits/s", "b/sec"})) return rate->number;
    throw refuse("90Gbps or 90% of line rate");
  }
  if (rate && is_one_of(lower_case(rate->unit), {"", "ops", "ops/s", "op/s", "pps"})) return rate->number;
  throw refuse("2Mops");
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

std::span<const JudgedMetric> judged_metrics() {
  return metric_table;
}

const JudgedMetric& judged_metric(std::string_view name) {
  const std::string spelled = lower_case(trim(name));
  const auto distance = [&](const JudgedMetric& metric) {
    const size_t to_name = edits_between(spelled, metric.name);
    return metric.short_name.empty() ? to_name : std::min(to_name, edits_between(spelled, metric.short_name));
  };
  const JudgedMetric& nearest = *std::ranges::min_element(metric_table, {}, distance);
  if (distance(nearest) == 0) return nearest;
  throw UsageError(fmt::format("there is no metric '{}'; the nearest is {}", name, nearest.name));
}

std::string format_metric(std::string_view metric, double value) {
  if (metric.ends_with("_ns")) return format_time(value);
  if (metric.ends_with("_ratio")) return fmt::format("{:.3f}", value);
  return format_rate(value, metric.ends_with("bits_per_second") ? "b/s" : "ops/s");
}

Threshold parse_threshold(std::string_view metric, std::string_view text) {
  const JudgedMetric* judged = trim(metric) == "all" ? nullptr : &judged_metric(metric);
  const auto amount = split_amount(text);
  if (!amount || !is_one_of(amount->unit, {"", "%"}) || amount->number == 0)
    throw UsageError(fmt::format("'{}' is not a threshold; write a percentage above 0, like 5%", text));
  if (amount->unit.empty() && amount->number < 1) {
    throw UsageError(fmt::format("the threshold '{}' can be read two ways; write {:g}% or {:g}%", text,
                                 amount->number * 100, amount->number));
  }
  if (amount->number >= 100 && (judged == nullptr || judged->higher_is_better)) {
    throw UsageError(fmt::format(
        "no rate can fall by '{}'; use less than 100%, or give that threshold to a latency alone", text));
  }
  return {judged == nullptr ? "all" : std::string(judged->name), amount->number / 100};
}

AbsoluteLimit parse_limit(std::string_view text) {
  text = trim(text);
  const size_t sign = text.find_first_of("<>");
  if (sign == std::string_view::npos || sign == 0) {
    throw UsageError(fmt::format(
        "'{}' is not a limit; write it like 'latency_p99_ns <= 3us' or 'bits_per_second >= 90% of line rate'",
        text));
  }
  AbsoluteLimit limit{std::string(text), std::string(judged_metric(trim(text.substr(0, sign))).name)};
  const bool or_equal = text.substr(sign + 1).starts_with('=');
  using enum AbsoluteLimit::Relation;
  limit.relation = text[sign] == '>' ? (or_equal ? at_least : above) : (or_equal ? at_most : below);

  const std::string_view bound = trim(text.substr(sign + (or_equal ? 2 : 1)));
  const auto share = share_of_line_rate(bound);
  if (share && !limit.metric.ends_with("bits_per_second"))
    throw UsageError(fmt::format("'{}': a share of the line rate is a limit on bits_per_second", text));
  limit.of_line_rate = share.has_value();
  limit.bound = share ? *share : parse_bound(limit.metric, bound);
  return limit;
}

}  // namespace rdmabench
