#pragma once

#include <string>

#include "tools/compare/comparison.hpp"

namespace rdmabench::gate {

// What fits a screen: the worst rows, what to do next, and the verdict.
std::string as_text(const Comparison& comparison);
// These have every row and note.
std::string as_full_text(const Comparison& comparison);
std::string as_markdown(const Comparison& comparison);
std::string as_json(const Comparison& comparison);
std::string as_junit(const Comparison& comparison);

}  // namespace rdmabench::gate
