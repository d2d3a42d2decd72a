#pragma once

#include <string>

#include "analysis/compare/comparison.hpp"

namespace rdmabench::gate {

std::string as_text(const Comparison& comparison);
std::string as_markdown(const Comparison& comparison);
std::string as_json(const Comparison& comparison);
std::string as_junit(const Comparison& comparison);

}  // namespace rdmabench::gate
