#include "tools/perftest/program.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "harness/transport/transport.hpp"
#include "tools/perftest/environment.hpp"
#include "tools/perftest/options.hpp"

namespace rdmabench::stand_in {
namespace {

using perftest::all_options;
using perftest::Option;

// A plain WRITE uses no RECV, and its ping-pong watches host memory.
std::string condition_of(const Program& program, const Option& option) {
  const std::string& name = option.name;
  const bool needs_recvs = name == "use-srq" || name == "rx-depth" || name == "recv_post_list";
  const bool needs_completions = name == "events" || name == "use_cuda_bus_id" || option.value == "gpu";
  return program.op == Op::write && (needs_recvs || (program.is_latency && needs_completions))
             ? "; needs --write_with_imm"
             : "";
}

}  // namespace

const std::vector<Program>& all_programs() {
  using namespace perftest;
  static const std::vector<Program> programs = {
      {"ib_write_bw", Op::write, false, write_bw},       {"ib_write_lat", Op::write, true, write_lat},
      {"ib_read_bw", Op::read, false, read_bw},          {"ib_read_lat", Op::read, true, read_lat},
      {"ib_send_bw", Op::send, false, send_bw},          {"ib_send_lat", Op::send, true, send_lat},
      {"ib_atomic_bw", Op::fetch_add, false, atomic_bw}, {"ib_atomic_lat", Op::fetch_add, true, atomic_lat}};
  return programs;
}

const Program* program_named(const std::string& path) {
  const std::string name = std::filesystem::path(path).filename();
  const auto found = std::ranges::find_if(
      all_programs(), [&](const Program& program) { return name.starts_with(program.name); });
  return found == all_programs().end() ? nullptr : &*found;
}

std::vector<std::string> transports_with(Op op) {
  std::vector<std::string> titles;
  // In perftest's order, of which a script may take the first.
  for (const char* name : {"rc", "xrc", "uc", "ud", "dc", "srd"}) {
    const Transport& transport = find_transport(name);
    if (transport.operations.contains(op)) titles.push_back(transport.title());
  }
  return titles;
}

std::string help_of(const Program& program) {
  std::string help = fmt::format(
      "Usage:\n"
      "  {0}            start a server for one run\n"
      "  {0} <host>     connect to the server at <host>\n\n"
      "This is rdmabench standing in for perftest, as it must at the other end too.\n\nOptions:\n",
      program.name);
  for (const Option& option : all_options()) {
    if ((option.programs & program.bit) == 0) continue;
    // Scripts read the transports from between the brackets.
    const std::string value = option.name == "connection"
                                  ? fmt::format("{}", fmt::join(transports_with(program.op), "/"))
                                  : option.value;
    help += fmt::format("  {:3} {:<28}  {}\n", option.letter == 0 ? "" : fmt::format("-{},", option.letter),
                        "--" + option.name + (value.empty() ? "" : "=<" + value + ">"),
                        option.help + condition_of(program, option));
  }
  return help + "\nEnvironment:\n" + help_on_environment();
}

}  // namespace rdmabench::stand_in
