#pragma once

#include <string>
#include <vector>

#include "common/text.hpp"
#include "tools/perftest/command_line.hpp"

namespace rdmabench::stand_in {

inline CommandLine typed(const std::string& command) {
  const std::vector<std::string> words = split(command, ' ');
  return {*program_named(words.front()), {words.begin() + 1, words.end()}};
}

}  // namespace rdmabench::stand_in
