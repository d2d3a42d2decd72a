#include "tools/doctor/examination.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <thread>

#include <utility>
#include "common/error.hpp"
#include "common/interrupt.hpp"
#include "harness/run/diagnostics.hpp"
#include "harness/run/flow_groups.hpp"
#include "harness/run/point_runner.hpp"
#include "harness/verbs/port_claim.hpp"
#include "harness/verbs/region.hpp"
#include "tools/doctor/access.hpp"
#include "tools/doctor/idle_counters.hpp"

namespace rdmabench::doctor {
namespace {

constexpr Duration counter_watch = std::chrono::seconds(1);
// Enough that a little loss on UC or UD is not taken for a dead path.
constexpr int64_t sends_per_message = 5;

ExaminedPort as_examined(const PortSurvey& port, const std::string& host) {
  ExaminedPort examined{host, port.info, problem_with(port)};
  const auto best = best_gid(port.reach(), {});
  if (!best) return examined;
  if (!best->gid.netdev.empty()) examined.info.netdev = best->gid.netdev;
  if (port.protocol() == "iwarp") return examined;
  examined.info.gid = best->gid.text();
  examined.info.gid_index = best->gid.index;
  examined.info.gid_type = best->gid.type;
  return examined;
}

std::string ping_command(const DeviceInfo& near, const DeviceInfo& far) {
  if (!is_ethernet(near.link.protocol)) return "";
  // With ICMP's header, as long as a RoCE packet that has the largest headers.
  constexpr int headers = 36;
  const bool has_address = far.gid && parse_address(*far.gid);
  return fmt::format("ping -M do -s {} -I {} {}", std::min(near.mtu, far.mtu) + headers,
                     shell_word(near.netdev.value_or("NETDEV")), has_address ? *far.gid : "PEER");
}

PathUnderTest path_between(const RankInfo& near, const RankInfo& far, bool rdma_cm) {
  const DeviceInfo& first = near.ports.front().info;
  const bool is_efa = first.link.protocol == "efa";
  PathUnderTest path{.ping = ping_command(first, far.ports.front().info),
                     .mtu = INT64_MAX,
                     .can_lower_mtu = !rdma_cm && first.link.protocol != "iwarp" && !is_efa,
                     .is_remote = !far.local,
                     .is_efa = is_efa};
  const std::vector<Capabilities> ports = ports_in_use({near, far}, Traffic::to_peers);
  for (const auto& [name, transport] : all_transports()) {
    const auto has_it = [&name = name](const Capabilities& port) { return port.has(name); };
    if (transport.has_targets() && !transport.single_packet && std::ranges::all_of(ports, has_it))
      path.more_transports.push_back(name);
  }
  for (const Capabilities& port : ports) path.longest_send = std::min(path.longest_send, port.max_message);
  for (size_t port_index = 0; port_index < near.ports.size(); ++port_index) {
    const DeviceInfo& from = near.ports[port_index].info;
    const DeviceInfo& to = far.ports.at(port_index).info;
    path.ends += fmt::format(
        "{}from {} to {}", port_index > 0 ? " and " : "", settings_of(from, near.host.hostname),
        far.local && from.name == to.name && from.port == to.port ? "itself"
                                                                  : settings_of(to, far.host.hostname));
    path.mtu = std::min<int64_t>({path.mtu, from.mtu, to.mtu});
  }
  return path;
}

bool is_on_gpu(const std::optional<std::string>& memory) {
  return memory && memory != "auto" && find_memory_kind(*memory).is_on_gpu();
}

class Examiner {
 public:
  Examiner(CoordinatorOptions coordinator, Settings settings, MemoryFlags memory)
      : coordinator_(std::move(coordinator)), settings_(std::move(settings)), memory_(std::move(memory)) {
    settings_.iterations = sends_per_message;
    settings_.warmup = Duration::zero();
    settings_.repetitions = 1;
  }

  Examination run() {
    if (examine_this_host()) examine_path();
    std::ranges::stable_sort(found_.diagnostics, std::greater(), &Diagnostic::severity);
    return std::move(found_);
  }

 private:
  // Whether anything can run.
  bool examine_this_host() {
    raise_resource_limits();
    const Survey survey = survey_ports();
    gather(found_.diagnostics, check_access(survey, coordinator_.own), hostname_);
    const bool can_run = found_.count(Severity::error) == 0;
    if (can_run) check_offer(survey, coordinator_.own);

    const HostView host;
    std::vector<IdleCounters> counters;
    std::optional<DeviceInfo> most_real;
    for (const PortSurvey& port : survey.ports) {
      if (!is_wanted(port.info, coordinator_.own)) continue;
      const ExaminedPort& examined = found_.ports.emplace_back(as_examined(port, hostname_));
      if (!most_real || port.info.kind == "hardware") most_real = port.info;
      if (!examined.problem.empty()) continue;
      gather(found_.diagnostics, check_port(host, examined.info), hostname_);
      if (port.info.kind != "simulated") counters.emplace_back(host, examined.info);
    }
    gather(found_.diagnostics, check_host(host, most_real.value_or(DeviceInfo{.kind = "hardware"})),
           hostname_);
    if (!counters.empty()) std::this_thread::sleep_for(counter_watch);
    for (const IdleCounters& port : counters) gather(found_.diagnostics, port.diagnostics(), hostname_);
    return examine_own_gpus(survey) && can_run;
  }

  // Whether the memory that was asked for is there.
  bool examine_own_gpus(const Survey& survey) {
    if (memory_.memory && !is_on_gpu(memory_.memory)) return true;
    GpuScope scope{.memory = found_.memory = memory_.memory,
                   .is_wanted = [this](const DeviceInfo& port) { return is_wanted(port, coordinator_.own); }};
    for (const PortSurvey& port : survey.ports) {
      if (port.problem.empty()) scope.ports.push_back(port.info);
    }
    GpuReport report = examine_gpus(scope, real_gpu_calls());
    const bool is_there = std::ranges::count(report.diagnostics, Severity::error, &Diagnostic::severity) == 0;
    if (is_there && scope.memory && report.gpus.empty()) {
      throw UsageError(
          fmt::format("--memory: there is no GPU {}; 'rdmabench doctor' lists them", *scope.memory));
    }
    found_.gpus = std::move(report.gpus);
    gather(found_.diagnostics, std::move(report.diagnostics), hostname_);
    return is_there;
  }

  void examine_path() {
    coordinator_.chooser = [this](const std::vector<Candidates>& ranks,
                                  const std::vector<RankInfo>& /*rank_infos*/) {
      const bool is_first_choice = !std::exchange(has_met_, true);
      const Candidates& peer = ranks.back();
      for (const PortSurvey& port : peer.survey.ports) {
        if (!peer.local && is_first_choice) found_.ports.push_back(as_examined(port, peer.host));
      }
      return choose_ports(ranks, coordinator_.own, coordinator_.peer);
    };
    PointRunner point_runner(coordinator_);
    PathReport report;
    try {
      const auto& ranks = point_runner.coordinator().ranks();
      take_diagnostics(diagnostics_of(ranks));
      for (const std::string& warning : point_runner.coordinator().warnings()) {
        found_.diagnostics.push_back({.check = "port-choice",
                                      .seen = warning,
                                      .matters = "runs may not use the fastest ports",
                                      .fix = "examine those ports with -d and --peer-device"});
      }
      PathUnderTest path = path_between(ranks.front(), ranks.back(), coordinator_.rdma_cm);
      path.uses_gpu = is_on_gpu(memory_.memory) || is_on_gpu(memory_.peer_memory);
      found_.path = path.ends;
      check_path(path, [&](TestMessage& message) { send_message(point_runner, message); }, report);
      take_gpu_diagnostics(ranks);
      point_runner.dismiss(std::nullopt);
    } catch (const UsageError& error) {
      // Once the ends have their ports, only a GPU can be refused.
      const bool has_ports = !found_.path.empty();
      if (has_ports) point_runner.dismiss(std::nullopt);
      report.diagnostics.push_back(has_ports  ? unusable_gpu(error.what())
                                   : has_met_ ? disagreement(error.what())
                                              : no_control(error.what()));
    } catch (const RunEnded& error) {
      point_runner.dismiss(error.what());
      check_interrupt();
      report.diagnostics.push_back(no_control(error.what()));
    }
    check_interrupt();
    found_.messages = std::move(report.messages);
    gather(found_.diagnostics, std::move(report.diagnostics), "");
  }

  // This host's are known already, perhaps with another severity.
  void take_diagnostics(const Diagnostics& diagnostics) {
    for (const Diagnostic& diagnostic : diagnostics) {
      const auto is_same = [&](const Diagnostic& known) {
        return known.check == diagnostic.check && known.seen == diagnostic.seen &&
               place_of(known) == place_of(diagnostic);
      };
      if (std::ranges::none_of(found_.diagnostics, is_same)) found_.diagnostics.push_back(diagnostic);
    }
  }

  // This host's GPUs have been examined already, unless only the far end of its loopback uses one.
  void take_gpu_diagnostics(const std::vector<RankInfo>& ranks) {
    for (const RankInfo& rank_info : ranks) {
      if (rank_info.local && found_.memory) continue;
      Diagnostics diagnostics;
      for (const auto& [request, offer] : rank_info.gpus)
        gather(diagnostics, offer.diagnostics, rank_info.host.hostname);
      take_diagnostics(diagnostics);
    }
  }

  void send_message(PointRunner& point_runner, TestMessage& message) {
    std::map<std::string, std::string> axes = {
        {"transport", message.transport}, {"op", message.op}, {"size", std::to_string(message.size)}};
    if (message.mtu) axes["mtu"] = std::to_string(*message.mtu);
    if (memory_.memory) axes["memory"] = *memory_.memory;
    if (memory_.peer_memory) axes["peer_memory"] = *memory_.peer_memory;
    try {
      const PreparedPoint point = point_runner.prepare(
          point_runner.plan(find_benchmark(benchmark_for(message)), axes).at(0), settings_);
      if (point.result.status == Status::skipped) throw Unsupported(point.result.reason.value_or(""));
      note_counters(point_runner.repeat(point, ++seed_, false), message);
      message.status = MessageStatus::passed;
    } catch (const Unsupported& reason) {
      message.status = MessageStatus::unsupported;
      message.reason = reason.what();
    } catch (const Failure& failure) {
      message.status = MessageStatus::failed;
      message.reason = failure.what();
    }
  }

  void note_counters(const Measurement& measurement, const TestMessage& message) {
    // The failures that led to a lower MTU have been explained already.
    if (!message.mtu) take_diagnostics(rising_counters(measurement, message.transport));
  }

  static Diagnostic disagreement(const std::string& message) {
    const size_t remedy = message.find("; ");
    return {.check = "agreement",
            .severity = Severity::error,
            .seen = message.substr(0, remedy),
            .matters = "the two ends have no pair of ports that can be used together",
            .fix = remedy == std::string::npos ? "run 'rdmabench doctor' at the other end"
                                               : message.substr(remedy + 2)};
  }

  static Diagnostic unusable_gpu(const std::string& message) {
    return {.check = "gpu-memory",
            .severity = Severity::error,
            .seen = message,
            .matters = "no benchmark can run with that memory",
            .fix = "follow the advice in the message above"};
  }

  Diagnostic no_control(const std::string& message) const {
    return {.check = "control",
            .severity = Severity::error,
            .seen = message,
            .matters = has_met_ ? "the test of the path was cut short"
                                : "there is no control connection, so RDMA was not tried",
            .fix =
                "check that 'rdmabench serve' runs at the peer, and that its TCP port or its registry can be "
                "reached"};
  }

  CoordinatorOptions coordinator_;
  Settings settings_;
  MemoryFlags memory_;
  std::string hostname_ = describe_this_host().hostname;
  Examination found_;
  bool has_met_ = false;
  uint64_t seed_ = mark_of_this_leader();
};

}  // namespace

size_t Examination::count(Severity severity) const {
  return std::ranges::count(diagnostics, severity, &Diagnostic::severity);
}

Examination examine(CoordinatorOptions coordinator, Settings settings, const MemoryFlags& memory) {
  return Examiner(std::move(coordinator), std::move(settings), memory).run();
}

std::string settings_of(const DeviceInfo& port, const std::string& host) {
  const std::string& protocol = port.link.protocol;
  std::vector<std::string> facts = {protocol == "roce"  ? "RoCE" + (port.gid_type ? " " + *port.gid_type : "")
                                    : protocol == "efa" ? "EFA"
                                    : protocol == "iwarp"      ? "iWARP"
                                    : protocol == "infiniband" ? "InfiniBand"
                                                               : "not open"};
  if (port.kind != "hardware") facts.push_back(port.kind);
  if (port.link.bits_per_second) facts.push_back(format_rate(*port.link.bits_per_second, "b/s"));
  if (port.mtu > 0) facts.push_back(fmt::format("MTU {}", port.mtu));
  if (port.lid) facts.push_back(fmt::format("LID {}", *port.lid));
  if (port.gid && port.gid_index) facts.push_back(fmt::format("GID {} = {}", *port.gid_index, *port.gid));
  if (port.netdev) facts.push_back(*port.netdev);
  return fmt::format("{} port {} on {} ({})", port.name, port.port, host, fmt::join(facts, ", "));
}

}  // namespace rdmabench::doctor
