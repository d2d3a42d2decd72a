#pragma once

#include <rdmabench/extension.hpp>

#include "harness/plan/params.hpp"

namespace rdmabench {

// These throw UsageError, in words for the author of a benchmark.
const AnyAxis& axis_called(const std::string& name);
Value one_value(const AnyAxis& axis, const std::string& text);

// A point's values as the public headers show them.
class ExtensionPoint final : public extension::Point {
 public:
  explicit ExtensionPoint(Params& params) : params_(params) {}

  std::string text(const std::string& axis) const override;
  int64_t number(const std::string& axis) const override;
  void choose(const std::string& axis, const std::string& value) override;

 private:
  const Value& value_of(const std::string& axis) const;

  Params& params_;
};

}  // namespace rdmabench
