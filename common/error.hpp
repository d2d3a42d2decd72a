#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace rdmabench {

// Each message names the cause and, where there is one, the remedy.

// Bad usage or bad input: nothing is measured, and the exit status is 2.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// This point cannot be run here: it is skipped, and the rest run.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// This point went wrong: it fails, and the rest run.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The run cannot go on: a peer is gone, or the user stopped it.
struct RunEnded : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Whether a failure's message is that of the payload check.
inline bool tells_of_damage(std::string_view cause) {
  return cause.find("payload check failed") != std::string_view::npos;
}

std::string error_text(int error_number);

// Makes text from a peer or a file safe to print on one line of a terminal.
std::string printable(std::string text);

}  // namespace rdmabench
