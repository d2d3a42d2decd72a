#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace rdmabench {

// Copying and printing a value recurse, so deep nesting would overflow the stack.
constexpr size_t deepest_nesting = 64;
// Objects keep their order, which makes each member cost a search through those before it.
constexpr size_t most_members = 4096;

// What parsing a text would take, found in one pass and without allocating. The text need not be valid.
struct JsonShape {
  explicit JsonShape(std::string_view text);

  std::optional<std::string> excess;  // "nests over 64 deep"
  size_t bytes_when_parsed = 0;       // an estimate, on the high side
};

}  // namespace rdmabench
