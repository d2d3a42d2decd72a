#pragma once

#include <nlohmann/json_fwd.hpp>

namespace rdmabench {

using Json = nlohmann::ordered_json;

}  // namespace rdmabench

// Declares a type's JSON form. RDMABENCH_JSON in json.hpp defines it, in a source file.
#define RDMABENCH_DECLARE_JSON(Type)           \
  void to_json(Json& json, const Type& value); \
  void from_json(const Json& json, Type& value)  // NOLINT(bugprone-macro-parentheses): a type name
