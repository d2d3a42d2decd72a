// libFuzzer's way in. ci/fuzz builds and runs it.

#include <cstdint>
#include <cstdlib>

#include "tests/fuzz/targets.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t count) {
  static const char* name = std::getenv("FUZZ_TARGET");
  static const auto target = rdmabench::fuzz_targets().at(name != nullptr ? name : "messages");
  target(std::string(bytes, bytes + count));
  return 0;
}
