#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/result.hpp"

namespace rdmabench {

// Typed access to a point's values. A missing or mistyped one, which only a faulty peer sends, throws
// Failure.
class Params {
 public:
  Params() = default;
  explicit Params(NamedValues values) : values_(std::move(values)) {}

  const NamedValues& values() const { return values_; }
  const Value& at(const std::string& name) const;

  int64_t number(const std::string& name) const;
  const std::string& word(const std::string& name) const;
  bool flag(const std::string& name) const;

  // Nothing if the value is absent or a word, such as "auto".
  std::optional<int64_t> given(const std::string& name) const;

  bool has(const std::string& name) const { return values_.find(name) != nullptr; }

  // The place of the value among its axis's words, or 0 if it is absent.
  size_t choice(const std::string& name) const;

  void set(const std::string& name, Value value);
  void erase(const std::string& name);

  // Replaces "auto", and returns the number now in force.
  int64_t settle(const std::string& name, int64_t automatic_value);

 private:
  NamedValues values_;
};

}  // namespace rdmabench
