#pragma once

// Slow to compile: include it from source files only, and from few. The library's parser and printer are
// compiled once, behind the functions here.

#include <chrono>
#include <concepts>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "common/json_fwd.hpp"

namespace rdmabench {

// Throws Json::exception.
Json parse_json(std::string_view text, bool with_comments = false);
// The value is_discarded() if the text is not JSON.
Json try_parse_json(std::string_view text, bool with_comments = false);

// Bytes that are not UTF-8, as in a label or a host name, become U+FFFD so that the output is strict JSON.
std::string dump(const Json& json, int indent = -1);

// The library itself would wrap an integer that does not fit, and cast a float whatever its size.
template <typename Integer>
Integer checked_integer(const Json& json) {
  using Limits = std::numeric_limits<Integer>;
  if (const auto* number = json.get_ptr<const uint64_t*>()) {
    if (std::in_range<Integer>(*number)) return static_cast<Integer>(*number);
  } else if (const auto* negative = json.get_ptr<const int64_t*>()) {
    if (std::in_range<Integer>(*negative)) return static_cast<Integer>(*negative);
  } else if (const auto real = json.get<double>();
             real >= static_cast<double>(Limits::min()) && real < static_cast<double>(Limits::max()) + 1) {
    return static_cast<Integer>(real);
  }
  throw Json::out_of_range::create(406, "the number " + dump(json) + " is out of range", nullptr);
}

}  // namespace rdmabench

template <std::integral Integer>
  requires(!std::same_as<Integer, bool> && !std::same_as<Integer, char>)
struct nlohmann::adl_serializer<Integer> {
  template <typename AnyJson>
  static void to_json(AnyJson& json, Integer value) {
    nlohmann::to_json(json, value);
  }
  static void from_json(const ordered_json& json, Integer& value) {
    value = rdmabench::checked_integer<Integer>(json);
  }
};

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(ordered_json& json, const std::optional<T>& value) {
    json = value ? ordered_json(*value) : ordered_json(nullptr);
  }
  static void from_json(const ordered_json& json, std::optional<T>& value) {
    value = json.is_null() ? std::nullopt : std::optional<T>(json.get<T>());
  }
};

template <>
struct nlohmann::adl_serializer<std::chrono::nanoseconds> {
  static void to_json(ordered_json& json, std::chrono::nanoseconds value) { json = value.count(); }
  static void from_json(const ordered_json& json, std::chrono::nanoseconds& value) {
    value = std::chrono::nanoseconds(json.get<int64_t>());
  }
};

namespace rdmabench {

// A missing key leaves the member at its default, and an unknown one is ignored, so formats can grow.
template <typename T>
void read_member(const Json& json, const char* key, T& member) {
  if (const auto found = json.find(key); found != json.end()) found->get_to(member);
}

}  // namespace rdmabench

#define RDMABENCH_WRITE_MEMBER(member) json[#member] = value.member;
#define RDMABENCH_READ_MEMBER(member) read_member(json, #member, value.member);
#define RDMABENCH_WRITE_MEMBERS(...) \
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(RDMABENCH_WRITE_MEMBER, __VA_ARGS__))
#define RDMABENCH_READ_MEMBERS(...) \
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(RDMABENCH_READ_MEMBER, __VA_ARGS__))

// NOLINTBEGIN(bugprone-macro-parentheses): a type name
#define RDMABENCH_JSON(Type, ...)                 \
  void to_json(Json& json, const Type& value) {   \
    RDMABENCH_WRITE_MEMBERS(__VA_ARGS__)          \
  }                                               \
  void from_json(const Json& json, Type& value) { \
    RDMABENCH_READ_MEMBERS(__VA_ARGS__)           \
  }
// NOLINTEND(bugprone-macro-parentheses)
