#pragma once

#include "tools/cli/flags.hpp"

namespace rdmabench {

// The arguments of `run`, with perftest's flags replaced by ours. Throws UsageError for one that has no
// equal, saying what to use.
Arguments without_perftest_flags(const Arguments& arguments,
                                 const std::function<bool(const std::string&)>& is_ours);

}  // namespace rdmabench
