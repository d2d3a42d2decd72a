#include "tools/compare/rules.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/json.hpp"
#include "common/text.hpp"

namespace rdmabench::gate {
namespace {

void set_threshold(Criteria& criteria, std::string_view metric, std::string_view text) {
  const Threshold threshold = parse_threshold(metric, text);
  criteria.thresholds[threshold.metric] = threshold.share;
}

std::string as_key(std::string_view name) {
  std::string key = lower_case(trim(name));
  std::ranges::replace_if(key, [](char letter) { return letter == '-' || letter == ' '; }, '_');
  return key;
}

std::optional<double> threshold_among(const Criteria& criteria, const std::string& metric) {
  for (const std::string& key : {metric, twin_of(metric), std::string("all")}) {
    if (const auto found = criteria.thresholds.find(key); found != criteria.thresholds.end())
      return found->second;
  }
  return std::nullopt;
}

StoredSuite parse_suite(const Json& json) {
  StoredSuite suite;
  read_member(json, "name", suite.name);
  read_member(json, "command", suite.command);
  const Json thresholds = json.value("thresholds", Json::object());
  for (const auto& [metric, value] : thresholds.items())
    set_threshold(suite.criteria, metric, value.is_string() ? value.get<std::string>() : dump(value));
  for (const Json& limit : json.value("limits", Json::array())) {
    suite.criteria.limits.push_back(
        {parse_limit(limit.at("require").get<std::string>()), PointFilter(limit.value("points", ""))});
  }
  return suite;
}

}  // namespace

void add_thresholds(Options& options, const std::string& text) {
  for (const std::string& item : split(text, ',')) {
    const size_t equals = item.find('=');
    set_threshold(options.criteria, equals == std::string::npos ? "all" : item.substr(0, equals),
                  item.substr(equals + 1));
  }
}

void add_limit(Options& options, const std::string& text) {
  constexpr std::string_view scope = " for ";
  const size_t at = text.find(scope);
  const std::string points(at == std::string::npos ? "" : trim(text.substr(at + scope.size())));
  options.criteria.limits.push_back({parse_limit(text.substr(0, at)), PointFilter(points)});
}

void add_allowed_changes(Options& options, const std::string& text) {
  for (const std::string& name : split(text, ',')) options.allowed_changes.insert(as_key(name));
}

void add_expectations(Options& options, const std::string& text) {
  for (const std::string& item : split(text, ',')) {
    const size_t equals = item.find('=');
    if (equals == std::string::npos || equals + 1 == item.size())
      throw UsageError(fmt::format("'{}' names no value; write it like firmware=28.39.1002", item));
    const std::vector<std::string> subject = split(item.substr(0, equals), '@');
    options.expectations.push_back({as_key(subject[0]),
                                    subject.size() > 1 ? std::optional(subject[1]) : std::nullopt,
                                    std::string(trim(item.substr(equals + 1)))});
  }
}

void add_ignored_counters(Options& options, const std::string& text) {
  for (const std::string& name : split(text, ',')) options.ignored_counters.insert(name);
}

void set_launch_noise(Options& options, const std::string& text) {
  options.launch_noise = parse_threshold("all", text).share;
}

bool is_rate(const std::string& metric) {
  return twin_of(metric) != metric;
}

bool is_tail(const std::string& metric) {
  return metric.find("_p99") != std::string::npos || metric.ends_with("_max_ns");
}

std::string twin_of(const std::string& metric) {
  return metric == "ops_per_second"    ? "bits_per_second"
         : metric == "bits_per_second" ? "ops_per_second"
                                       : metric;
}

StoredSuite stored_suite(const Launch& launch) {
  const auto section = launch.result.sections.find("suite");
  if (section == launch.result.sections.end()) return {};
  try {
    return parse_suite(parse_json(section->second));
  } catch (const std::exception& error) {
    throw UsageError(
        fmt::format("'{}' is damaged in its suite ({}); use an unchanged copy", launch.file, error.what()));
  }
}

Rules::Rules(Criteria of_flags, const Side& baseline, const Side& candidate, std::vector<std::string>& notes)
    : flags_(std::move(of_flags)) {
  std::set<std::pair<std::string, std::string>> known_limits;
  // The baseline's come first: they were fixed before the change was seen.
  for (const Side* side : {&baseline, &candidate}) {
    for (const Launch& launch : side->launches()) {
      Criteria stored = stored_suite(launch).criteria;
      if (suite_.thresholds.empty()) suite_.thresholds = stored.thresholds;
      if (!stored.thresholds.empty() && stored.thresholds != suite_.thresholds)
        add_once(
            notes,
            "The results record different thresholds; those of the first baseline that has any are used.");
      for (PointLimit& limit : stored.limits) {
        if (known_limits.emplace(limit.limit.text, limit.points.expression()).second)
          suite_.limits.push_back(std::move(limit));
      }
    }
  }
}

double Rules::threshold(const std::string& metric) const {
  return threshold_among(flags_, metric)
      .value_or(threshold_among(suite_, metric).value_or(is_tail(metric) ? 0.15 : 0.05));
}

bool Rules::names(const std::string& metric) const {
  return flags_.thresholds.contains(metric) || suite_.thresholds.contains(metric);
}

std::set<std::string> Rules::metrics_of_flags() const {
  std::set<std::string> metrics;
  for (const auto& [metric, share] : flags_.thresholds) metrics.insert(metric);
  metrics.erase("all");
  return metrics;
}

std::vector<const PointLimit*> Rules::limits_on(const std::string& point) const {
  std::vector<const PointLimit*> limits;
  std::set<std::string> replaced;
  for (const PointLimit& limit : flags_.limits) {
    if (!limit.points.takes(point)) continue;
    limits.push_back(&limit);
    replaced.insert(limit.limit.metric);
  }
  for (const PointLimit& limit : suite_.limits) {
    if (!replaced.contains(limit.limit.metric) && limit.points.takes(point)) limits.push_back(&limit);
  }
  return limits;
}

}  // namespace rdmabench::gate
