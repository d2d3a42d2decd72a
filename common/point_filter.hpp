#pragma once

#include <memory>
#include <string>
#include <vector>

namespace re2 {
class RE2;
}

namespace rdmabench {

// As --benchmark_filter: a POSIX extended expression, or after '-' the names that it does not match.
class PointFilter {
 public:
  PointFilter() = default;
  // Throws UsageError.
  explicit PointFilter(std::string expression);

  bool takes(const std::string& name) const;
  bool takes_all() const { return compiled_ == nullptr; }
  const std::string& expression() const { return expression_; }

 private:
  std::string expression_;
  std::shared_ptr<const re2::RE2> compiled_;
};

// An expression that matches these names and no other.
std::string expression_for(const std::vector<std::string>& names);

}  // namespace rdmabench
