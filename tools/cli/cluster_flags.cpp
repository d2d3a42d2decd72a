#include "tools/cli/cluster_flags.hpp"

#include <fmt/format.h>

#include "common/command_words.hpp"
#include "common/criteria.hpp"
#include "common/error.hpp"
#include "common/host_list.hpp"
#include "common/text.hpp"

namespace rdmabench {
namespace {

std::optional<Launcher> launcher_named(const std::string& text) {
  const std::string name = lower_case(text);
  if (name == "mpi") return Launcher::mpi;
  if (name == "slurm") return Launcher::slurm;
  if (name == "none") return Launcher::none;
  if (name == "auto") return std::nullopt;
  throw UsageError(fmt::format("'{}' is not allowed; use auto, mpi, slurm or none", text));
}

void add_scan_flags(Flags& flags, ClusterFlags& given) {
  fleet::FleetOptions& scan = given.scan;
  const auto add = [&](const std::string& name, const char* placeholder, const char* help,
                       const Flags::Take& take) {
    flags.value(name, placeholder, help, [&given, name, take](const std::string& text) {
      given.scan_flag = name;
      take(text);
    });
  };
  flags.group("For 'run fleet'");
  add("--partners", "N|all", "how many other NICs each NIC is tested against (default: 3)",
      [&scan](const std::string& text) {
        scan.partners = lower_case(text) == "all" ? fleet::all_partners : parse_in_range(text, 1, most_hosts);
      });
  add("--pairs-from", "FILE",
      "measure the pairs in this file; each line names two hosts, ranks or HOST/DEVICE",
      [&scan](const std::string& text) { scan.pairs = fleet::read_pair_file(text); });
  add("--only", "FILE|LIST", "test just these hosts, ranks or HOST/DEVICE, against the others",
      [&scan](const std::string& text) { scan.only = read_hosts(text); });
  flags.toggle("--lead-only", "do not test this host's own NICs", scan.lead_only);
}

void add_judging_flags(Flags& flags, ClusterFlags& given) {
  flags.group("For 'run fleet' and 'run node'");
  flags.value("--expect-nics", "N", "how many working ports each host must have",
              [&given](const std::string& text) {
                given.flag_of_both = "--expect-nics";
                given.node.expected_nics = given.scan.expected_nics = parse_in_range(text, 1, 1024);
              });
  flags.value("--threshold", "N%",
              "call a port slow if it is this much worse than the best (default: 5%; 10% for node)",
              [&given](const std::string& text) {
                given.flag_of_both = "--threshold";
                given.node.criteria.margin = given.scan.margin = parse_threshold("all", text).share;
              });
  flags.list("--limit", "LIMIT,...",
             "limits that every port must meet, like 'bandwidth >= 90Gb/s'; in a fleet also 'p50 <= 4us'",
             [&given](const std::string& text) {
               given.flag_of_both = "--limit";
               for (const std::string& limit : split(text, ','))
                 given.scan.limits.push_back(parse_limit(limit));
               given.node.criteria.limits = given.scan.limits;
             });
  flags.group("For 'run node'");
  flags.value("--expect-gpus", "N", "how many working GPUs the host must have",
              [&given](const std::string& text) {
                given.node_flag = "--expect-gpus";
                given.node.expected_gpus = parse_in_range(text, 1, 1024);
              });
  flags.toggle("--matrix", "also measure every port against every GPU and NUMA node",
               given.node.criteria.matrix);
}

}  // namespace

void ClusterFlags::add_to(Flags& flags) {
  flags.group("Many hosts (not needed under mpirun or srun)");
  flags.value("--hosts", "FILE|LIST", "the other hosts, like node[01-16]; this process is rank 0",
              [this](const std::string& text) { hosts = read_hosts(text); });
  flags.toggle("--ssh", "start an agent on each of those hosts through ssh, for this run only", ssh);
  flags.value("--ssh-command", "COMMAND", "the ssh command, like 'ssh -p 2222' (default: $RDMABENCH_SSH)",
              [this](const std::string& text) {
                if (text == withheld)
                  throw UsageError("results do not record it, since it may hold a password; give it again");
                ssh_command = text;
              });
  flags.value("--remote-program", "PATH", "the path of rdmabench on those hosts (default: the same as here)",
              [this](const std::string& text) { remote_program = text; });
  flags.toggle("--send-program", "copy this program and its libraries to the hosts that lack a copy",
               send_program);
  flags.value("--send-to", "DIR", "the folder on those hosts that keeps the copy (default: ~/.cache)",
              [this](const std::string& text) {
                if (text.empty() || text.starts_with('~') || printable(text) != text)
                  throw UsageError("give a path like /tmp, or one relative to the home folder without '~'");
                send_to = text;
              });
  flags.value("--launcher", "WORD", "what started the ranks: auto, mpi, slurm or none",
              [this](const std::string& text) { launcher = launcher_named(text); });
  flags.value("--leader", "HOST[:PORT]", "under srun, the address of rank 0 (default: the step's first host)",
              [this](const std::string& text) { leader = text; });
  add_scan_flags(flags, *this);
  add_judging_flags(flags, *this);
}

void ClusterFlags::check_together(CoordinatorOptions& coordinator, const std::string& benchmark) {
  const bool scans = benchmark == "fleet";
  if (node.criteria.matrix) node_flag = "--matrix";
  if (benchmark != "node" && node_flag)
    throw UsageError(*node_flag + " is for 'rdmabench run node'; leave it out");
  if (benchmark != "node" && !scans && flag_of_both)
    throw UsageError(*flag_of_both + " is for 'rdmabench run fleet' and 'rdmabench run node'; leave it out");
  if (!hosts.empty() && !coordinator.peers.empty()) throw UsageError("give --hosts or --peer, not both");
  if (!hosts.empty()) coordinator.peers = hosts;
  if (ssh && coordinator.peers.empty())
    throw UsageError("--ssh starts agents on other hosts; name them with --hosts");
  if (ssh && coordinator.meet.registry)
    throw UsageError("agents that --ssh starts are met over TCP; leave out --registry");
  if (!ssh && (ssh_command || remote_program))
    throw UsageError("--ssh-command and --remote-program need --ssh");
  if (!ssh && send_program) throw UsageError("--send-program sends the program through ssh; add --ssh");
  if (send_to && !send_program) throw UsageError("--send-to needs --send-program");
  if (send_program && remote_program) throw UsageError("give --send-program or --remote-program, not both");
  if (scan.lead_only) scan_flag = "--lead-only";
  if (!scans && scan_flag) throw UsageError(*scan_flag + " is for 'rdmabench run fleet'; leave it out");
  if (!scan.pairs.empty() && (!scan.only.empty() || scan.partners != fleet::FleetOptions{}.partners))
    throw UsageError("--pairs-from gives every pair; leave out --only and --partners");
  coordinator.meet.outlives_ranks = scans;
}

}  // namespace rdmabench
