#include "tests/gpus/settings.hpp"

#include <unistd.h>

#include <charconv>
#include <cstdlib>
#include <cstring>
#include <sstream>

namespace gpus {
namespace {

uint64_t number_in(const char* name, uint64_t fallback, uint64_t most = UINT64_MAX) {
  const char* text = std::getenv(name);
  if (text == nullptr) return fallback;
  const char* end = text + std::strlen(text);
  uint64_t number = 0;
  const auto [next, error] = std::from_chars(text, end, number);
  if (error == std::errc{} && next == end && number <= most) return number;
  say(fmt::format("{}={} is not {}", name, text, most == 1 ? "0 or 1" : "a whole number"));
  _exit(2);
}

bool is_on(const char* name, bool by_default) {
  return number_in(name, by_default ? 1 : 0, 1) == 1;
}

// By default the numbers run against the bus, as CUDA's may.
std::vector<std::string> read_addresses() {
  const char* text = std::getenv("STAND_IN_GPUS");
  std::istringstream list(text == nullptr ? "0000:c1:00.0,0000:4b:00.0" : text);
  std::vector<std::string> addresses;
  for (std::string address; std::getline(list, address, ',');) addresses.push_back(address);
  return addresses;
}

}  // namespace

const Settings& settings() {
  // Never destroyed, since the card's threads outlive main().
  static const Settings& all = *new Settings{.addresses = read_addresses(),
                                             .memory = number_in("STAND_IN_MEMORY", uint64_t{1} << 30),
                                             .bar1 = number_in("STAND_IN_BAR1", uint64_t{1} << 30),
                                             .cuda_version = number_in("STAND_IN_CUDA_VERSION", 13000),
                                             .init_error = number_in("STAND_IN_INIT_ERROR", 0),
                                             .busy = is_on("STAND_IN_BUSY", false),
                                             .dma_buf = is_on("STAND_IN_DMA_BUF", true),
                                             .pcie_mapping = is_on("STAND_IN_PCIE_MAPPING", true),
                                             .peer_memory = is_on("STAND_IN_PEER_MEMORY", false),
                                             .log = is_on("STAND_IN_LOG", false)};
  return all;
}

// One write(), so that the lines of several threads do not mix.
void say(const std::string& line) {
  const std::string whole = "stand-in GPU: " + line + "\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, whole.data(), whole.size());
}

}  // namespace gpus
