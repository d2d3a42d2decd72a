#pragma once

// A script's command lines stay as they are, so what perftest has no flag for is set in the environment.

#include <optional>
#include <string>

#include "common/units.hpp"
#include "harness/control/token.hpp"

namespace rdmabench::stand_in {

constexpr const char* results_variable = "RDMABENCH_RESULTS";
constexpr const char* timeout_variable = "RDMABENCH_TIMEOUT";

std::optional<std::string> folder_for_results();
// These two throw UsageError.
std::optional<Duration> timeout_from_environment();
Token token_from_environment();

std::string help_on_environment();

}  // namespace rdmabench::stand_in
