#include "tools/perftest/environment.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "common/error.hpp"
#include "harness/plan/suite.hpp"

namespace rdmabench::stand_in {
namespace {

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr || *value == '\0' ? std::nullopt : std::optional<std::string>(value);
}

}  // namespace

std::optional<std::string> folder_for_results() {
  return variable(results_variable);
}

std::optional<Duration> timeout_from_environment() {
  const auto text = variable(timeout_variable);
  try {
    return text ? std::optional(parse_positive_duration(*text)) : std::nullopt;
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", timeout_variable, error.what()));
  }
}

Token token_from_environment() {
  const auto text = variable(token_variable);
  return text ? Token::from_text(*text, token_variable) : Token();
}

std::string help_on_environment() {
  return fmt::format(
      "  {:<19}A folder in which the client also keeps each run as a result file\n"
      "  {:<19}The client's longest wait without progress (default 10s)\n"
      "  {:<19}A secret that both ends must have (default: none)\n",
      results_variable, timeout_variable, token_variable);
}

}  // namespace rdmabench::stand_in
