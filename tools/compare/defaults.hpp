#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/compare/comparison.hpp"

namespace rdmabench::gate {

// A clause that names the defaults behind all the differences that are not allowed; nothing if there is
// another cause.
std::optional<std::string> changed_defaults(const std::vector<Difference>& differences, const Side& baseline,
                                            const Side& candidate);

}  // namespace rdmabench::gate
