#include "tools/cli/exchange_flags.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "common/error.hpp"
#include "common/files.hpp"

namespace rdmabench {

std::string input_path(const std::string& argument) {
  return argument == "-" ? "/dev/stdin" : argument;
}

void check_output_beside(const std::string& output, const std::vector<std::string>& inputs) {
  check_writable(output, "--output");
  for (const std::string& input : inputs) {
    std::error_code ignored;
    if (!is_stream(output) && std::filesystem::equivalent(output, input_path(input), ignored))
      throw UsageError(fmt::format("'{}' is an input, and is never changed; give -o another name", output));
  }
}

void write_to_stdout(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  // A reader such as head has had all that it wants.
  if (errno == EPIPE) return;
  throw RunEnded(
      fmt::format("cannot write to standard output: {}; write elsewhere with -o", error_text(errno)));
}

}  // namespace rdmabench
