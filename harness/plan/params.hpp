#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/result.hpp"
#include "harness/plan/axes.hpp"

namespace rdmabench {

// A point's values. A missing or mistyped one, which only a faulty peer sends, throws Failure.
class Params {
 public:
  Params() = default;
  explicit Params(NamedValues values) : values_(std::move(values)) {}

  const NamedValues& values() const { return values_; }

  template <typename T>
  T operator[](const Axis<T>& axis) const {
    if constexpr (std::is_enum_v<T>) {
      return axis.meaning_of(word(axis));
    } else {
      return read<T>(axis);
    }
  }
  template <typename T>
  T operator[](const param::Key<T>& key) const {
    return read<T>(key);
  }

  // These take an axis or a key, or for a stored result the name of one.
  const Value& at(const std::string& name) const;
  bool has(const std::string& name) const { return values_.find(name) != nullptr; }
  bool is(const std::string& name, const Value& value) const { return has(name) && at(name) == value; }
  // None if the value is absent or a word, such as "auto".
  std::optional<int64_t> given(const std::string& name) const;

  void set(const std::string& name, Value value);
  void erase(const std::string& name);
  // Replaces "auto", and returns the number that is then in force.
  int64_t set_default(const std::string& name, int64_t automatic_value);

  int64_t number(const std::string& name) const;
  const std::string& word(const std::string& name) const;
  bool flag(const std::string& name) const;

 private:
  template <typename T>
  T read(const std::string& name) const {
    if constexpr (std::is_same_v<T, bool>) {
      return flag(name);
    } else if constexpr (std::is_same_v<T, int64_t>) {
      return number(name);
    } else {
      return word(name);
    }
  }

  NamedValues values_;
};

// The common axes, each at its default.
Params default_params();

}  // namespace rdmabench
