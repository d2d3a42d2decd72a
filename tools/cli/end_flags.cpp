#include "tools/cli/end_flags.hpp"

#include <algorithm>

#include "common/error.hpp"
#include "common/range.hpp"
#include "common/text.hpp"
#include "tools/cli/commands.hpp"

namespace rdmabench {

void add_cpus_flag(Flags& flags, std::vector<int>& cpus) {
  flags.list("--cpus", "LIST", "pin the threads to these CPUs, like 2,4-7 (default: idle cores near the NIC)",
             [&cpus](const std::string& text) { cpus = expand_cpu_list(text); });
}

void add_peer_cpus_flag(Flags& flags, std::vector<int>& cpus) {
  flags.list("--peer-cpus", "LIST", "--cpus for the other end",
             [&cpus](const std::string& text) { cpus = expand_cpu_list(text); });
}

void add_peer_flag(Flags& flags, const std::string& placeholder, CoordinatorOptions& coordinator) {
  flags.list("--peer", placeholder, "a host that runs 'rdmabench serve' (default: both ends on this host)",
             [&coordinator](const std::string& text) {
               coordinator.peers = split(text, ',');
               if (std::ranges::any_of(coordinator.peers, &std::string::empty))
                 throw UsageError("a name is empty; give the agent's host");
             });
}

void add_registry_flag(Flags& flags, CoordinatorOptions& coordinator) {
  flags.value(
      "--registry", "HOST[:PORT]",
      "meet the peer through this memcached server, by the name given to its 'serve --name' (default: "
      "$HRD_REGISTRY_IP)",
      [&coordinator](const std::string& text) { coordinator.meet.registry = text; });
}

void add_rdma_cm_flag(Flags& flags, CoordinatorOptions& coordinator) {
  flags.toggle("-R,--rdma-cm", "connect the QPs through rdma_cm, as iWARP always does", coordinator.rdma_cm);
}

void add_timeout_flag(Flags& flags, CoordinatorOptions& coordinator) {
  flags.value("--timeout", "TIME", "give up after this long without progress (default: 10s)",
              [&coordinator](const std::string& text) {
                coordinator.meet.timeout = coordinator.meet.wait_for_agents = parse_positive_duration(text);
              });
}

void EndFlags::add_to(Flags& flags) {
  flags.group("This end");
  own_.add_to(flags);
  add_cpus_flag(flags, settings_.cpus);
  flags.group("The other end");
  add_peer_flag(flags, "HOST[:PORT]", coordinator_);
  peer_.add_twins_to(flags);
  add_peer_cpus_flag(flags, settings_.peer_cpus);
  add_rdma_cm_flag(flags, coordinator_);
  add_registry_flag(flags, coordinator_);
  add_timeout_flag(flags, coordinator_);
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
