#pragma once

#include <string>

#include "harness/run/rank_options.hpp"
#include "tools/perftest/command_line.hpp"

namespace rdmabench::stand_in {

// What a command line names on its own host.
struct End {
  CommandLine line;
  std::string memory;  // as allocate_memory() names it, but a GPU may lack its number

  // For the client, which plans for both ends. Reading throws UsageError.
  std::string as_terms() const;
  static End from_terms(const std::string& terms);
};

// These throw UsageError for what this host lacks. The first gives the line that the others take.
CommandLine on_named_device(const CommandLine& line, const Survey& survey);
End find_end(CommandLine line, const Survey& survey);
RankOptions rank_options(const End& end, const Survey& survey);

}  // namespace rdmabench::stand_in
