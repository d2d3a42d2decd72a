#include "harness/plan/suite_criteria.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "common/criteria.hpp"
#include "common/error.hpp"
#include "common/point_filter.hpp"

namespace rdmabench {
namespace {

void read_thresholds(const JsonNode& thresholds, SuiteCriteria& criteria) {
  for (const JsonNode& member : thresholds.members()) {
    std::string metric;
    member.checking([&] { metric = parse_threshold(member.key(), member.text()).metric; });
    if (std::ranges::count(std::views::keys(criteria.thresholds), metric) > 0)
      member.refuse(fmt::format("{} has a threshold already; keep one of them", metric));
    criteria.thresholds.emplace_back(metric, member.text());
  }
}

SuiteLimit read_limit(const JsonNode& node) {
  node.allow_only({"require", "points"});
  const JsonNode require = node.at("require");
  SuiteLimit limit{.require = require.text(), .place = node.place()};
  require.checking([&] { parse_limit(limit.require); });
  if (const auto points = node.find("points")) {
    limit.points = points->text();
    points->checking([&] { [[maybe_unused]] const PointFilter filter(limit.points); });
  }
  return limit;
}

}  // namespace

SuiteCriteria read_criteria(const JsonNode& suite) {
  SuiteCriteria criteria;
  if (const auto thresholds = suite.find("thresholds")) read_thresholds(*thresholds, criteria);
  if (const auto limits = suite.find("limits")) {
    for (const JsonNode& item : limits->items()) criteria.limits.push_back(read_limit(item));
  }
  return criteria;
}

}  // namespace rdmabench
