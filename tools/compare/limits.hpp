#pragma once

#include <set>
#include <string>
#include <vector>

#include "tools/compare/comparison.hpp"

namespace rdmabench::gate {

// Holds the candidate's points to the absolute limits.
class LimitChecker {
 public:
  explicit LimitChecker(const Rules& rules) : rules_(rules) {}

  // Adds a row for each limit on a metric that the point measures.
  void check(const std::string& name, const Occurrences& measured, std::vector<Row>& rows);

  // A limit that met no point has checked nothing, and must not look as if it had.
  void report_unused(Comparison& comparison) const;

 private:
  const Rules& rules_;
  std::set<const PointLimit*> used_;
};

}  // namespace rdmabench::gate
