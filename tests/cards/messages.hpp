// What the card prints. Each line is one write(), so that the lines of several processes do not mix.
#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "tests/cards/settings.hpp"

namespace cards {

template <typename... Arguments>
void say(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  const std::string line =
      "emulated card: " + fmt::format(format, std::forward<Arguments>(arguments)...) + "\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

// For what a correct program never does.
template <typename... Arguments>
void broken_rule(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  say("broken rule: {}", fmt::format(format, std::forward<Arguments>(arguments)...));
}

// For what can happen to a correct program too, such as a peer's death or a probe past a limit.
template <typename... Arguments>
void note(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  if (settings().log) say("note: {}", fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <typename... Arguments>
[[noreturn]] void die(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  say("cannot go on: {}", fmt::format(format, std::forward<Arguments>(arguments)...));
  std::abort();
}

}  // namespace cards
