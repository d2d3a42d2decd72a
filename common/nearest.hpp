#pragma once

#include <string>
#include <vector>

namespace rdmabench {

// The candidate that a mistyped or shortened word most likely stands for. There must be one.
const std::string& nearest_word(const std::string& word, const std::vector<std::string>& candidates);

}  // namespace rdmabench
