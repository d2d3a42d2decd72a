#pragma once

#include <string>

#include "tools/cli/flags.hpp"

namespace rdmabench {

// Replaces this process with a module of the plotting package. Throws UsageError.
[[noreturn]] void run_python(const std::string& module, const Arguments& arguments);

}  // namespace rdmabench
