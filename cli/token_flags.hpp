#pragma once

#include <optional>
#include <string>

#include "cli/flags.hpp"
#include "harness/meet/token.hpp"

namespace rdmabench {

// --token-file and --no-token.
struct TokenFlags {
  std::optional<std::string> file;
  bool none = false;

  void add_to(Flags& flags);

  // Call it after DeviceFlags::apply(), as stdin and pipes can be read only once. Throws UsageError.
  Token load() const;
};

}  // namespace rdmabench
