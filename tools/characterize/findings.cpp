#include "tools/characterize/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "common/json.hpp"
#include "common/text.hpp"
#include "tools/characterize/summary.hpp"

namespace rdmabench::characterize {
namespace {

Json amount_json(std::optional<double> amount, FindingUnit unit) {
  if (amount && (unit == FindingUnit::bytes || unit == FindingUnit::count)) return std::llround(*amount);
  return amount;
}

Json detail_json(const Detail& detail) {
  return std::visit(
      []<typename T>(const T& held) {
        if constexpr (std::is_same_v<T, std::monostate>)
          return Json(nullptr);
        else
          return Json(held);
      },
      detail);
}

}  // namespace

void Finding::take_value(const Trial& trial, Statistic statistic) {
  const auto [least, most] = std::ranges::minmax(trial.samples(statistic));
  value = trial.value(statistic);
  low = std::min(least, *value);
  high = std::max(most, *value);
  cite({trial.result.name});
}

void Finding::take_place(double place, const Bracket& bracket) {
  value = place;
  low = static_cast<double>(bracket.low);
  high = static_cast<double>(bracket.high);
}

void Finding::take_ratio(const Trial& of, const Trial& to, Statistic statistic) {
  const auto above = std::ranges::minmax(of.samples(statistic));
  const auto below = std::ranges::minmax(to.samples(statistic));
  value = of.value(statistic) / to.value(statistic);
  low = std::min(above.min / below.max, *value);
  high = std::max(above.max / below.min, *value);
  cite({of.result.name, to.result.name});
}

void Finding::not_found(const std::string& why) {
  reason = why;
  text = as_sentence(why);
}

void Finding::cite(const std::vector<std::string>& names) {
  for (const std::string& name : names) add_once(points, name);
}

std::string findings_json(const std::vector<Finding>& findings) {
  constexpr std::array units = {"bytes", "ns", "bits_per_second", "ops_per_second", "count", "ratio"};
  Json all = Json::object();
  for (const Finding& finding : findings) {
    Json& json = all[finding.key];
    json["title"] = finding.title;
    json["value"] = amount_json(finding.value, finding.unit);
    json["unit"] = units.at(static_cast<size_t>(finding.unit));
    json["low"] = amount_json(finding.low, finding.unit);
    json["high"] = amount_json(finding.high, finding.unit);
    json["reason"] = finding.reason;
    json["points"] = finding.points;
    json["text"] = finding.text;
    json["details"] = Json::object();
    for (const auto& [name, detail] : finding.details) json["details"][name] = detail_json(detail);
  }
  return dump(all);
}

std::string summary_json(const Summary& summary) {
  Json sections = Json::array();
  for (const SummarySection& section : summary)
    sections.push_back({{"title", section.title}, {"lines", section.lines}});
  return dump({{"sections", sections}, {"agreement", agreement}});
}

std::string as_sentence(std::string text) {
  // A name such as mlx5_0 keeps its case.
  const std::string first = text.substr(0, text.find(' '));
  if (!first.empty() &&
      std::ranges::all_of(first, [](char letter) { return letter >= 'a' && letter <= 'z'; }))
    text.replace(0, 1, upper_case(first.substr(0, 1)));
  return text.ends_with('.') ? text : text + '.';
}

std::string format_roughly(double bytes) {
  if (bytes < kibibyte) return fmt::format("{:.0f} B", bytes);
  const bool large = bytes >= mebibyte;
  const double amount = bytes / static_cast<double>(large ? mebibyte : kibibyte);
  return fmt::format("{:.{}f} {}", amount, amount < 10 ? 1 : 0, large ? "MiB" : "KiB");
}

std::string format_bits(double bits_per_second) {
  return format_rate(bits_per_second, "b/s");
}

std::string format_ops(double ops_per_second) {
  return format_rate(ops_per_second, "ops/s");
}

}  // namespace rdmabench::characterize
