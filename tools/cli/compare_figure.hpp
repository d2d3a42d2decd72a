#pragma once

#include <string>

namespace rdmabench {

// Both throw UsageError.

// The name's ending chooses the format.
void check_figure_name(const std::string& path);

// The bytes of the figure that `rdmabench plot` makes of a comparison's JSON, in the format of that name.
std::string draw_comparison(const std::string& json, const std::string& path);

}  // namespace rdmabench
