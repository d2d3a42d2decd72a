#include "harness/plan/params.hpp"

#include "common/error.hpp"

namespace rdmabench {
namespace {

template <typename T>
const T& typed(const Value& value, const std::string& name) {
  if (const T* held = std::get_if<T>(&value)) return *held;
  throw Failure("the plan has a value of the wrong type for '" + name +
                "'; run the same version at both ends");
}

}  // namespace

const Value& Params::at(const std::string& name) const {
  if (const Value* value = values_.find(name)) return *value;
  throw Failure("the plan has no value for '" + name + "'; run the same version at both ends");
}

int64_t Params::number(const std::string& name) const {
  return typed<int64_t>(at(name), name);
}

const std::string& Params::word(const std::string& name) const {
  return typed<std::string>(at(name), name);
}

bool Params::flag(const std::string& name) const {
  return typed<bool>(at(name), name);
}

std::optional<int64_t> Params::given(const std::string& name) const {
  if (const auto* number = std::get_if<int64_t>(values_.find(name))) return *number;
  return std::nullopt;
}

void Params::set(const std::string& name, Value value) {
  for (auto& item : values_.items) {
    if (item.first != name) continue;
    item.second = std::move(value);
    return;
  }
  values_.items.emplace_back(name, std::move(value));
}

void Params::erase(const std::string& name) {
  std::erase_if(values_.items, [&](const auto& item) { return item.first == name; });
}

int64_t Params::set_default(const std::string& name, int64_t automatic_value) {
  const int64_t value = given(name).value_or(automatic_value);
  set(name, value);
  return value;
}

Params default_params() {
  Params params;
  for (const AnyAxis* axis : all_axes()) {
    if (axis->is_common && !axis->recorded_only_if_given) params.set(*axis, axis->fallback);
  }
  return params;
}

}  // namespace rdmabench
