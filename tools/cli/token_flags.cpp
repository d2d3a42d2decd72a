#include "tools/cli/token_flags.hpp"

#include "common/error.hpp"
#include "tools/cli/commands.hpp"

namespace rdmabench {

void TokenFlags::add_to(Flags& flags) {
  flags.value("--token-file", "FILE",
              "read the secret that both ends share from this file, or - for stdin (default: "
              "$RDMABENCH_TOKEN, then ~/.rdmabench/token)",
              [this](const std::string& text) { file = text; });
  flags.toggle("--no-token", "do not authenticate; both ends need this flag", none);
}

Token TokenFlags::load() const {
  if (none && file) throw UsageError("give --token-file or --no-token, not both");
  return none ? Token() : find_token(file, print_notice);
}

}  // namespace rdmabench
