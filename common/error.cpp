#include "common/error.hpp"

#include <algorithm>
#include <cstdlib>
#include <system_error>

namespace rdmabench {

std::string error_text(int error_number) {
  // Some providers return negative codes.
  return std::generic_category().message(std::abs(error_number));
}

std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  // U+0080 to U+009F are controls too: U+009B starts an escape sequence.
  size_t kept = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool is_control = text[at] == '\xC2' && (static_cast<unsigned char>(text[at + 1]) & 0xE0) == 0x80;
    text[kept++] = is_control ? ' ' : text[at];
    if (is_control) ++at;
  }
  text.resize(kept);
  return text;
}

}  // namespace rdmabench
