#pragma once

#include <set>
#include <string>
#include <string_view>

#include "common/result.hpp"

namespace rdmabench {

// Valid UTF-8, with a space for every control character but those that are kept.
std::string clean_text(const std::string& bytes, std::string_view kept = "");

// "a, b".
std::string listed(const std::set<std::string>& words);

std::string status_name(Status status);

}  // namespace rdmabench
