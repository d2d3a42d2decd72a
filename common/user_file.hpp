#pragma once

#include <cstddef>
#include <string>

#include "common/json_fwd.hpp"

namespace rdmabench {

// Files as people save them. Each function throws UsageError, with the file's name, the cause and a remedy.

constexpr size_t largest_user_file = size_t{2} << 30;

// A UTF-8 file, without any byte-order mark and with LF line ends.
std::string read_user_text(const std::string& path, size_t largest = largest_user_file);

// `kind` says what was expected, as in "a result".
Json parse_user_json(const std::string& text, const std::string& path, const std::string& kind,
                     bool with_comments = false);

}  // namespace rdmabench
