// The stand-ins' environment variables, which docs/emulated-card.md describes, and what they print.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <vector>

namespace gpus {

struct Settings {
  std::vector<std::string> addresses;  // by the GPUs' numbers
  uint64_t memory = 0;
  uint64_t bar1 = 0;
  uint64_t cuda_version = 0;
  uint64_t init_error = 0;
  bool busy = false;
  bool dma_buf = false;
  bool pcie_mapping = false;
  bool peer_memory = false;
  bool log = false;
};

// Ends the process with status 2 if a variable is malformed.
const Settings& settings();

void say(const std::string& line);

// For what a correct program never does.
template <typename... Arguments>
void broken_rule(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  say("broken rule: " + fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace gpus
