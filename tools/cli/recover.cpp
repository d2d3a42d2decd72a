#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/result_file.hpp"
#include "tools/cli/commands.hpp"

namespace rdmabench {

int recover_command(const Arguments& arguments) {
  constexpr std::string_view suffix = ".journal";
  Flags flags(
      "recover",
      "Rebuilds the result of a run that was killed, from the journal that it left beside its output.",
      "Example: rdmabench recover result.json.journal");
  std::string journal;
  std::string output;
  flags.positional("journal", "the file RESULT.json.journal", journal);
  flags.value("-o,--output", "FILE",
              "the result file (default: RESULT.json); an old file is kept as a backup",
              [&](const std::string& text) { output = text; });
  if (!flags.parse(arguments)) return exit_ok;
  if (journal.empty()) throw UsageError("name the journal, as in: rdmabench recover result.json.journal");

  const Result result = read_journal(journal);
  if (output.empty() && !journal.ends_with(suffix))
    throw UsageError("the journal has been renamed; name the result with -o");
  if (output.empty()) output = journal.substr(0, journal.size() - suffix.size());
  check_writable(output, "--output");
  write_result(output, result, print_notice);
  const size_t unfinished = std::ranges::count_if(result.points, is_unfinished);
  print_notice(fmt::format(
      "{} finished points{} are in {}", result.points.size() - unfinished,
      unfinished > 0 ? fmt::format(", and the repetitions so far of {} more,", unfinished) : "", output));
  return exit_ok;
}

}  // namespace rdmabench
