#include "tools/export/words.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/json.hpp"
#include "common/text.hpp"

namespace rdmabench {

std::string clean_text(const std::string& bytes, std::string_view kept) {
  std::string text;
  for (size_t start = 0; start < bytes.size();) {
    const size_t end = std::min(bytes.find_first_of(kept, start), bytes.size());
    text += printable(bytes.substr(start, end - start)) + bytes.substr(end, 1);
    start = end + 1;
  }
  return valid_utf8(text);
}

std::string listed(const std::set<std::string>& words) {
  return fmt::format("{}", fmt::join(words, ", "));
}

std::string status_name(Status status) {
  return Json(status).get<std::string>();
}

}  // namespace rdmabench
