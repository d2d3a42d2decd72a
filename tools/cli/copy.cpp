#include <fmt/chrono.h>
#include <fmt/format.h>

#include "common/error.hpp"
#include "common/interrupt.hpp"
#include "common/result_file.hpp"
#include "common/text.hpp"
#include "harness/control/greeting.hpp"
#include "harness/plan/suite.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/device_flags.hpp"
#include "tools/cli/end_flags.hpp"
#include "tools/cli/token_flags.hpp"
#include "tools/console/progress_bar.hpp"
#include "tools/copy/copy_result.hpp"

namespace rdmabench {
namespace {

struct CopyFlags {
  std::vector<std::string> paths;
  CopyOrder order;
  std::optional<uint64_t> from_memory;
  bool no_checksum = false;
  bool deletes = false;
  bool lists = false;
  std::string output;
  std::optional<std::string> label;
  DeviceFlags own;
  DeviceFlags peer;
  TokenFlags token;
};

void add_pool_flags(Flags& flags, PoolShape& pool) {
  flags.value(
      "--streams", "N", "parallel streams, each with its own thread and QP (default: 4)",
      [&](const std::string& text) { pool.streams = parse_in_range(text, 1, PoolShape::most_streams); });
  flags.value("--depth", "N", "buffers for each stream (default: 6)",
              [&](const std::string& text) { pool.depth = parse_in_range(text, 1, PoolShape::most_depth); });
  flags.value("--chunk", "BYTES", "the size of each buffer (default: 256K)", [&](const std::string& text) {
    pool.chunk = parse_size(text);
    if (pool.chunk < PoolShape::least_chunk || pool.chunk > PoolShape::most_chunk)
      throw UsageError(fmt::format("'{}' is not allowed; use 4K to 256M", text));
  });
}

bool parse_copy_flags(const Arguments& arguments, CopyFlags& given) {
  CopyOrder& order = given.order;
  Flags flags("copy", "Copies files and trees to an agent that was started with 'serve --root DIR'.",
              "Exit status: 0 everything arrived, 1 something did not, 2 the copy could not start.\n"
              "Examples: rdmabench copy data/ notes.txt host-b:incoming\n"
              "          rdmabench copy --from-memory 10G --discard host-b:");
  flags.positional("path", "the sources, then HOST[:PORT]:DEST; DEST is relative to the agent's --root",
                   given.paths);
  flags.toggle("--parents", "create DEST's missing parent folders", order.parents);
  flags.toggle("--delete-source", "delete the sources once everything is verified and on the agent's disk",
               given.deletes);
  flags.toggle("--no-checksum", "skip the end-to-end checksum", given.no_checksum);
  flags.toggle("--list", "print each file's checksum as it is read", given.lists);
  flags.group("Measuring");
  flags.value("--from-memory", "BYTES",
              "send this many bytes from memory, as a file named 'memory', and read no source",
              [&](const std::string& text) { given.from_memory = parse_size(text); });
  flags.toggle("--discard", "have the agent check the data and write nothing", order.discards);
  add_pool_flags(flags, order.pool);
  flags.value("-o,--output", "FILE", "also write a result file; an old file is kept as a backup",
              [&](const std::string& text) {
                if (text.empty()) throw UsageError("the name is empty; give one like copy.json");
                given.output = text;
              });
  flags.value("--label", "TEXT", "a name for this copy in figures and reports",
              [&](const std::string& text) { given.label = text; });
  flags.group("The two ends");
  given.own.add_to(flags);
  given.peer.add_twins_to(flags);
  add_rdma_cm_flag(flags, order.coordinator);
  add_registry_flag(flags, order.coordinator);
  add_timeout_flag(flags, order.coordinator);
  given.token.add_to(flags);
  return flags.parse(arguments);
}

void complete_order(CopyFlags& given) {
  CopyOrder& order = given.order;
  if (given.paths.empty() || (given.paths.size() == 1) != given.from_memory.has_value())
    throw UsageError("give SOURCE... or --from-memory BYTES, and then HOST[:PORT]:DEST");
  if (given.deletes && (order.discards || given.from_memory))
    throw UsageError("--delete-source needs files at both ends; leave out --discard and --from-memory");
  if (given.no_checksum && (given.deletes || given.lists))
    throw UsageError("--delete-source and --list need the checksum; leave out --no-checksum");
  const RemotePath remote = parse_remote_path(given.paths.back());
  given.paths.pop_back();
  order.destination = remote.path;
  order.checksums = !given.no_checksum;
  order.coordinator.peers = {remote.agent};
  order.coordinator.own = given.own.request;
  order.coordinator.peer = given.peer.request;
  order.coordinator.meet.notice = print_notice;
  order.coordinator.meet.launch_id = unique_id().substr(0, 12);
  if (!order.coordinator.meet.registry) order.coordinator.meet.registry = registry_from_environment();
}

void write_copy_result(Result result, const CopyFlags& given, const std::tm& start) {
  result.launch_id = given.order.coordinator.meet.launch_id;
  result.label = given.label;
  result.started_at = fmt::format("{:%Y-%m-%dT%H:%M:%S}Z", start);
  write_result(given.output, result, print_notice);
  print_notice("the result is in " + name_of_output(given.output));
}

}  // namespace

int copy_command(const Arguments& arguments) {
  CopyFlags given;
  if (!parse_copy_flags(arguments, given)) return exit_ok;
  complete_order(given);
  given.own.apply();
  if (!given.output.empty()) check_writable(given.output, "--output");
  CopyOrder& order = given.order;
  order.coordinator.meet.token = given.token.load();
  catch_interrupts();
  const std::tm start = fmt::gmtime(std::time(nullptr));

  std::optional<ProgressBar> bar;
  std::vector<std::string> troubles;
  order.trouble = [&](const std::string& text) {
    if (bar) bar->erase();
    print_notice(troubles.emplace_back(text));
  };
  Sources sources = given.from_memory ? memory_source(*given.from_memory)
                                      : scan_sources(given.paths, given.deletes, order.trouble);
  order.on_progress = [&, total = sources.bytes()](uint64_t bytes) {
    if (!bar) bar.emplace(stderr, total);
    bar->count_bytes(bytes);
    can_redraw(stderr) ? bar->draw() : bar->log();
  };
  if (given.lists) {
    order.on_read = [&](const std::string& path, const Digest& digest) {
      if (bar) bar->erase();
      std::printf("%s  %s\n", digest.text().c_str(), printable(path).c_str());
    };
  }

  const CopyOutcome outcome = send_copy(order, sources);
  bar.reset();
  if (outcome.failure) {
    print_notice(fmt::format("the copy failed: {}{}", *outcome.failure,
                             given.deletes ? ". No source was removed" : ""));
  } else {
    std::fputs(describe_copy(outcome, order).c_str(), stdout);
    if (given.deletes)
      std::printf("removed %s\n",
                  counted(delete_sources(sources, outcome.copied, order.trouble), "source").c_str());
    std::fflush(stdout);
    if (!troubles.empty()) print_notice(counted(troubles.size(), "problem") + "; see above");
  }
  if (!given.output.empty())
    write_copy_result(result_of_copy(outcome, order, given.from_memory.has_value(), troubles), given, start);
  return outcome.failure || !troubles.empty() ? exit_failed : exit_ok;
}

}  // namespace rdmabench
