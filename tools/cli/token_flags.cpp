#include "tools/cli/token_flags.hpp"

#include "common/error.hpp"
#include "tools/cli/commands.hpp"

namespace rdmabench {

void TokenFlags::add_to(Flags& flags) {
  flags.value(
      "--token-file", "FILE",
      "the secret that both ends share; - for stdin (default: $RDMABENCH_TOKEN, or ~/.rdmabench/token)",
      [this](const std::string& text) { file = text; });
  flags.toggle("--no-token", "do without authentication; both ends must give it", none);
}

Token TokenFlags::load() const {
  if (none && file) throw UsageError("give --token-file or --no-token, not both");
  return none ? Token() : find_token(file, print_notice);
}

}  // namespace rdmabench
