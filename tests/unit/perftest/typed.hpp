#pragma once

#include <string>
#include <vector>

#include "common/text.hpp"
#include "tools/perftest/command_line.hpp"

namespace rdmabench::stand_in {

inline CommandLine typed(const std::string& command, const std::string& usual_transport = "rc") {
  const std::vector<std::string> words = split(command, ' ');
  return CommandLine(*program_named(words.front()), {words.begin() + 1, words.end()})
      .on_device("nic0", find_transport(usual_transport));
}

}  // namespace rdmabench::stand_in
