#include "common/json_shape.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace rdmabench {
namespace {

constexpr size_t bytes_per_value = 48;

// The position of the last character of the string or comment that starts here.
size_t end_of_literal(std::string_view text, size_t start) {
  if (text[start] == '"') {
    size_t at = start + 1;
    for (; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
    return at;
  }
  const std::string_view rest = text.substr(start);
  if (rest.starts_with("//")) return std::min(text.find_first_of("\r\n", start), text.size());
  if (rest.starts_with("/*")) return std::min(text.find("*/", start + 2), text.size()) + 1;
  return start;
}

}  // namespace

JsonShape::JsonShape(std::string_view text) : bytes_when_parsed(text.size()) {
  std::array<size_t, deepest_nesting + 1> members{};
  size_t depth = 0;
  for (size_t at = 0; at < text.size() && !excess; ++at) {
    switch (text[at]) {
      case '"':
        bytes_when_parsed += bytes_per_value;
        [[fallthrough]];
      case '/':
        at = end_of_literal(text, at);
        break;
      case '[':
      case '{':
        bytes_when_parsed += bytes_per_value;
        if (depth == deepest_nesting) {
          excess = fmt::format("nests over {} deep", deepest_nesting);
        } else {
          members[++depth] = 0;
        }
        break;
      case ']':
      case '}':
        depth -= std::min<size_t>(depth, 1);
        break;
      case ':':
        if (depth > 0 && ++members[depth] > most_members)
          excess = fmt::format("has an object of over {} members", most_members);
        break;
      case ',':
        bytes_when_parsed += bytes_per_value;
        break;
      default:
        break;
    }
  }
}

}  // namespace rdmabench
