#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include "common/clock.hpp"
#include "common/error.hpp"
#include "common/interrupt.hpp"
#include "common/text.hpp"
#include "harness/control/launch/launcher.hpp"
#include "harness/control/launch/parent_watch.hpp"
#include "harness/control/meet.hpp"
#include "harness/control/time_cap.hpp"
#include "harness/run/rank.hpp"
#include "tools/cli/cap_flags.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/device_flags.hpp"
#include "tools/cli/token_flags.hpp"
#include "tools/copy/agent.hpp"

namespace rdmabench {
namespace {

struct ServeFlags {
  DeviceFlags device;
  TokenFlags token;
  CapFlags caps;
  std::optional<std::string> listen;
  std::optional<int> port;
  std::optional<std::string> registry;
  std::optional<std::string> name;
  bool once = false;
  bool attached = false;
  std::optional<std::string> root;
  uint64_t pool_bytes = 64 * mebibyte;
};

bool parse(const Arguments& arguments, ServeFlags& given) {
  Flags flags("serve",
              "Runs the server side, which is called an agent. It serves one run at a time and stays up.\nIt "
              "takes no benchmark flags, because each client sends its own.",
              "Example: rdmabench serve -d mlx5_0");
  flags.value("--listen", "ADDRESS", "accept clients only on this address (default: all)",
              [&](const std::string& text) { given.listen = text; });
  flags.value("-p,--port", "PORT",
              fmt::format("TCP port; 0 for any free one (default: {})", default_agent_port),
              [&](const std::string& text) { given.port = parse_in_range(text, 0, 65535); });
  flags.value("--name", "NAME", "meet clients through --registry under this name, and open no TCP port",
              [&](const std::string& text) { given.name = text; });
  flags.value("--registry", "HOST[:PORT]", "the memcached server for --name (default: $HRD_REGISTRY_IP)",
              [&](const std::string& text) { given.registry = text; });
  flags.toggle("--once", "exit after one run, as a batch job or a pod must", given.once);
  flags.toggle("--attached", "exit after one run or when stdin closes; --ssh starts agents this way",
               given.attached);
  given.token.add_to(flags);
  given.device.add_to(flags);
  given.device.add_address_to(
      flags, "choose the port and GID by this IP address (default: the best for each client)");
  flags.group("Files from 'rdmabench copy'");
  flags.value("--root", "DIR", "accept files, and write them only under this folder (default: accept none)",
              [&](const std::string& text) { given.root = text; });
  flags.value("--pool", "BYTES", "buffer memory that all running copies share (default: 64M)",
              [&](const std::string& text) { given.pool_bytes = parse_size(text); });
  given.caps.add_to(flags);
  if (!flags.parse(arguments)) return false;
  // The address that ssh came in on is the likeliest to be reached, whatever the client calls this host.
  const char* connection = std::getenv("SSH_CONNECTION");
  const auto ends = split(connection == nullptr ? "" : connection, ' ');
  if (given.attached && !given.listen && ends.size() == 4) given.listen = ends[2];
  return true;
}

std::unique_ptr<Listener> open_listener(const ServeFlags& given, const Token& token) {
  if (!given.name && !given.registry)
    return open_tcp_listener(given.listen, given.port.value_or(default_agent_port), token, print_notice,
                             given.caps.time);
  const auto registry = given.registry ? given.registry : registry_from_environment();
  if (!given.name) throw UsageError("--registry needs --name, which clients then give as --peer");
  if (!registry) throw UsageError("--name needs a memcached; give --registry, or set HRD_REGISTRY_IP");
  if (given.listen || given.port)
    throw UsageError("an agent in a registry does not listen; leave out --listen and --port");
  return open_registry_listener(*registry, *given.name, token, print_notice);
}

// Says how it ended.
std::string serve_run(Rendezvous& rendezvous, const ServeFlags& given, CopyServer& copies) {
  // The wait is for a copy whose client has just finished.
  if (copies.wait_until_idle(std::chrono::seconds(2)) > 0) {
    rendezvous.end_run(
        "the agent is receiving a copy, which would spoil the figures; measure when it is over");
    return "refused a run during a copy";
  }
  print_notice(fmt::format("a run has started, with this agent as rank {} of {}", rendezvous.rank(),
                           rendezvous.ranks()));
  try {
    const TimeCap time_cap(rendezvous, given.caps.time);
    follow(rendezvous, {.offered = given.device.request});
    return "the run has ended";
  } catch (const std::exception& error) {
    rendezvous.end_run(error.what());
    return fmt::format("the run ended early: {}", error.what());
  }
}

}  // namespace

int serve_command(const Arguments& arguments) {
  ServeFlags given;
  if (!parse(arguments, given)) return exit_ok;
  given.device.apply();
  adopt_slurm_node_name(Launcher::none);
  catch_interrupts();
  raise_resource_limits();
  Topology::get();
  Clock::get();
  check_offer(survey_ports(), given.device.request);

  const Token token = given.token.load();
  CopyServer copies({given.root, given.pool_bytes, given.caps.time, given.device.request, print_notice});
  const auto listener = open_listener(given, token);
  if (given.root) {
    print_notice(fmt::format("{} may write files under {}",
                             token.is_none() ? "WITHOUT A TOKEN, anyone" : "clients", *given.root));
  }
  print_notice(given.caps.apply());
  print_notice(fmt::format("serving on {}; {}", listener->describe(),
                           token.is_none()
                               ? "without a token, anyone who can reach it may run benchmarks here"
                               : "clients need the token from " + token.origin()));
  // If the network fails, stdin may never end.
  std::optional<ParentWatch> parent_watch;
  if (given.attached) parent_watch.emplace(STDIN_FILENO, deadline_in(std::chrono::hours(1)));
  while (auto rendezvous = listener->wait_for_run()) {
    if (rendezvous->purpose() == Purpose::copy) {
      if (parent_watch) parent_watch->lift_deadline();
      copies.receive(std::move(rendezvous));
      continue;
    }
    // The run notices by itself if its client goes, and must not end because a jump host has.
    parent_watch.reset();
    const std::string outcome = serve_run(*rendezvous, given, copies);
    rendezvous.reset();
    if (given.once) print_notice(outcome);
    // The status is 0 however the run ended. The client reports that, and a scheduler that saw this end fail
    // would kill the client before it has written its result.
    if (given.once || given.attached) break;
    // What a large run took goes back to the system.
    malloc_trim(0);
    print_notice(outcome + "; waiting for the next");
  }
  return exit_ok;
}

}  // namespace rdmabench
