#include <fmt/format.h>

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/interrupt.hpp"
#include "harness/plan/axes.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/end_flags.hpp"
#include "tools/doctor/output.hpp"

namespace rdmabench {
namespace {

std::string one_memory(const AnyAxis& axis, const std::string& text) {
  const auto values = parse_sweep(axis, text);
  if (values.size() != 1)
    throw UsageError("doctor takes one kind of memory; without a number it examines every GPU");
  return to_text(values.front().value);
}

}  // namespace

int doctor_command(const Arguments& arguments) {
  Flags flags(
      "doctor",
      "Checks that this host and the path to a peer are set up for measuring, and says how to fix what\n"
      "is not. It changes nothing.",
      "Exit status: 0 benchmarks can run; 1 they cannot, or --strict found a warning; 2 bad usage.\n"
      "Example: rdmabench doctor --peer host-b");
  bool json = false;
  bool strict = false;
  std::optional<std::string> output;
  flags.toggle("--json", "print JSON in place of text", json);
  flags.value("-o,--output", "FILE", "also write the JSON to this file; an old file is kept as a backup",
              [&](const std::string& text) { output = text; });
  flags.toggle("--strict", "exit with 1 on a warning too", strict);
  doctor::MemoryFlags memory;
  flags.value("--memory", "KIND[:N]",
              "also check this GPU memory, such as cuda, and send the test messages from it",
              [&](const std::string& text) { memory.memory = one_memory(axis::memory, text); });
  flags.value("--peer-memory", "KIND[:N]", "--memory for the other end (default: the same kind)",
              [&](const std::string& text) { memory.peer_memory = one_memory(axis::peer_memory, text); });
  CoordinatorOptions coordinator;
  coordinator.meet.launch_id = "doctor";
  coordinator.meet.wait_for_agents = std::chrono::seconds(5);
  Settings settings;
  EndFlags ends(coordinator, settings);
  ends.add_to(flags);
  if (!flags.parse(arguments)) return exit_ok;
  if (coordinator.peers.size() > 1) throw UsageError("--peer: doctor examines one path; name one agent");
  ends.apply();
  if (output) check_writable(*output, "--output");
  catch_interrupts();

  const doctor::Examination found = doctor::examine(coordinator, settings, memory);
  if (output) write_keeping_backup(*output, doctor::examination_json(found), print_notice);
  std::fputs((json ? doctor::examination_json(found) : doctor::examination_text(found)).c_str(), stdout);
  const bool unfit = found.count(Severity::error) > 0 || (strict && found.count(Severity::warning) > 0);
  return unfit ? exit_failed : exit_ok;
}

}  // namespace rdmabench
