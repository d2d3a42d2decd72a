#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rdmabench {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);

// The trimmed pieces between separators, empty ones included.
std::vector<std::string> split(std::string_view text, char separator);

// Decimal digits and nothing else.
std::optional<uint64_t> to_unsigned(std::string_view text);

// The text with U+FFFD in place of each byte sequence that is not UTF-8.
std::string valid_utf8(const std::string& bytes);

// "1 point", "2 points".
std::string counted(uint64_t count, const std::string& noun);

// One word for a POSIX shell, on one line.
std::string shell_quoted(const std::string& word);

// Appends the text unless the list has it already.
void add_once(std::vector<std::string>& list, const std::string& text);

}  // namespace rdmabench
