#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/criteria.hpp"
#include "common/point_filter.hpp"
#include "tools/compare/side.hpp"

namespace rdmabench::gate {

struct PointLimit {
  AbsoluteLimit limit;
  PointFilter points;
};

struct Criteria {
  std::map<std::string, double> thresholds;  // by metric, or "all"
  std::vector<PointLimit> limits;
};

// That the candidate's set-up has a value, at every end or at one.
struct Expectation {
  std::string what;
  std::optional<std::string> end;  // a rank or a host name
  std::string value;
};

// What the user asked for.
struct Options {
  Criteria criteria;
  PointFilter filter;
  std::set<std::string> allowed_changes;
  std::vector<Expectation> expectations;
  std::set<std::string> ignored_counters;
  double launch_noise = 0;  // the least that is assumed, as a share
};

// Each takes a flag's text, and throws UsageError.
void add_thresholds(Options& options, const std::string& text);       // "5%,p99=20%"
void add_limit(Options& options, const std::string& text);            // "p99 <= 3us for size:8$"
void add_allowed_changes(Options& options, const std::string& text);  // "mtu,link-rate"
void add_expectations(Options& options, const std::string& text);     // "firmware=28.39", "firmware@b=28.39"
void add_ignored_counters(Options& options, const std::string& text);
void set_launch_noise(Options& options, const std::string& text);  // "2%"

// At one size a point's two rates are one figure, so a threshold on either holds for both.
bool is_rate(const std::string& metric);
std::string twin_of(const std::string& metric);
// A percentile above the median, or a maximum.
bool is_tail(const std::string& metric);

// What a result keeps of the suite that made it.
struct StoredSuite {
  std::string name;
  std::vector<std::string> command;
  Criteria criteria;
};

// Throws UsageError.
StoredSuite stored_suite(const Launch& launch);

// The criteria in force: those of the flags over those of the suite, over the defaults.
class Rules {
 public:
  Rules(Criteria of_flags, const Side& baseline, const Side& candidate, std::vector<std::string>& notes);
  explicit Rules(Criteria of_suite) : suite_(std::move(of_suite)) {}

  double threshold(const std::string& metric) const;
  bool names(const std::string& metric) const;
  std::set<std::string> metrics_of_flags() const;

  const std::vector<PointLimit>& limits_of_flags() const { return flags_.limits; }
  const std::vector<PointLimit>& limits_of_suite() const { return suite_.limits; }
  // A flag's limit takes the place of the suite's on that metric.
  std::vector<const PointLimit*> limits_on(const std::string& point) const;

 private:
  Criteria flags_;
  Criteria suite_;
};

}  // namespace rdmabench::gate
