#pragma once

#include <optional>
#include <string>

#include "harness/control/token.hpp"
#include "tools/cli/flags.hpp"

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
