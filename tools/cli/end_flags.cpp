#include "tools/cli/end_flags.hpp"

#include <algorithm>

#include "common/error.hpp"
#include "common/range.hpp"
#include "common/text.hpp"
#include "tools/cli/commands.hpp"

namespace rdmabench {

void EndFlags::add_to(Flags& flags) {
  flags.group("This end");
  own_.add_to(flags);
  flags.list("--cpus", "LIST", "cores for the threads, like 2,4-7",
             [this](const std::string& text) { settings_.cpus = expand_cpu_list(text); });
  flags.group("The other end");
  flags.list("--peer", "HOST[:PORT]",
             "an agent started by 'serve'; with --registry, its name (default: loopback)",
             [this](const std::string& text) {
               coordinator_.peers = split(text, ',');
               if (std::ranges::any_of(coordinator_.peers, &std::string::empty))
                 throw UsageError("a name is empty; give the agent's host");
             });
  flags.value("--registry", "HOST[:PORT]",
              "meet through this memcached (with --peer, default: $HRD_REGISTRY_IP)",
              [this](const std::string& text) { coordinator_.meet.registry = text; });
  flags.toggle("-R,--rdma-cm", "connect QPs through rdma_cm (always so on iWARP)", coordinator_.rdma_cm);
  peer_.add_twins_to(flags);
  peer_.add_address_to(flags, "the other end's RDMA address, in place of the one it would supply");
  flags.list("--peer-cpus", "LIST", "--cpus for the other end",
             [this](const std::string& text) { settings_.peer_cpus = expand_cpu_list(text); });
  flags.value("--timeout", "TIME", "longest wait without progress (default: 10s)",
              [this](const std::string& text) {
                coordinator_.meet.timeout = coordinator_.meet.wait_for_agents = parse_duration(text);
                if (coordinator_.meet.timeout <= Duration::zero())
                  throw UsageError("that is no time at all; give one like 30s");
              });
  token_.add_to(flags);
}

void EndFlags::apply() {
  const bool remote = !coordinator_.peers.empty();
  if (peer_.profile && (remote || peer_.profile != own_.profile))
    throw UsageError(
        "--peer-device: each process has one simulated profile; give the other end's to 'rdmabench serve "
        "-d'");
  if (peer_.simulated && !remote && !own_.simulated)
    throw UsageError("--peer-device: a simulated NIC talks only to another; add -d sim");
  own_.apply();
  if (remote) coordinator_.meet.token = token_.load();
  if (remote && !coordinator_.meet.registry) coordinator_.meet.registry = registry_from_environment();
  coordinator_.own = own_.request;
  coordinator_.peer = peer_.request;
  coordinator_.meet.notice = print_notice;
  settings_.rdma_cm = coordinator_.rdma_cm;
}

}  // namespace rdmabench
