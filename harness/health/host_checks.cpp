#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "common/meminfo.hpp"
#include "common/sysfs.hpp"
#include "common/text.hpp"
#include "harness/health/checks.hpp"
#include "harness/verbs/capabilities.hpp"
#include "harness/verbs/locked_memory.hpp"

namespace rdmabench {
namespace {

// With both ends in one process. Each QP has 8 MiB at each end, and as much again for a UC WRITE's samples.
uint64_t memory_of_default_sweeps(const LinkInfo& link) {
  const auto rate = static_cast<int64_t>(link.data_rate().value_or(0));
  return (4 + 24 * qps_to_fill_link(rate, link.bond_members.value_or(1), Op::read)) * mebibyte;
}

std::optional<Diagnostic> check_memlock(const HostView& host, const DeviceInfo& device) {
  const uint64_t needed = memory_of_default_sweeps(device.link);
  const LockedMemory memory = LockedMemory::read(host.root);
  if (!memory.limit || *memory.limit >= needed) return std::nullopt;
  if (memory.exempt && device.driver != "siw") return std::nullopt;
  return Diagnostic{
      .check = "memlock",
      .seen = fmt::format("the locked-memory limit is {}", format_size(*memory.limit)),
      .matters = fmt::format(
          "measurements that need more are skipped, and the default latency and bandwidth runs need up to {}",
          format_size(needed)),
      .fix = how_to_raise_memlock};
}

std::optional<Diagnostic> check_governor(const HostView& host) {
  for (const Topology::Cpu& cpu : host.topology.cpus) {
    const auto governor =
        read_text(fmt::format("{}/sys/devices/system/cpu/cpu{}/cpufreq/scaling_governor", host.root, cpu.id));
    if (governor.value_or("performance") == "performance") continue;
    return Diagnostic{.check = "governor",
                      .seen = fmt::format("the CPU governor is '{}'", *governor),
                      .matters = "the CPU frequency then follows the load, which makes figures drift",
                      .fix = "run 'cpupower frequency-set -g performance'"};
  }
  return std::nullopt;
}

// By its source and its step, not by a timing of it, so that a busy moment raises no alarm.
std::optional<Diagnostic> check_clock(const HostView& host) {
  constexpr double coarsest_ns = 200;
  const std::string folder = host.root + "/sys/devices/system/clocksource/clocksource0/";
  const std::string source = read_text(folder + "current_clocksource").value_or("");
  const bool is_slow = source == "hpet" || source == "acpi_pm" || source.ends_with("jiffies");
  if (host.clock.resolution_ns <= coarsest_ns && (host.clock.uses_counter || !is_slow)) return std::nullopt;
  const auto available = split(read_text(folder + "available_clocksource").value_or(""), ' ');
  const bool can_switch = source != "tsc" && std::ranges::count(available, "tsc") > 0;
  return Diagnostic{
      .check = "clock",
      .seen = fmt::format("the clock, {}, is slow to read or coarse", host.clock.source),
      .matters =
          "each latency includes one reading of the clock, and cannot be finer than its resolution "
          "('rdmabench calibrate' shows both)",
      .fix = can_switch ? "run 'echo tsc >/sys/devices/system/clocksource/clocksource0/current_clocksource'"
                        : "see why with 'dmesg | grep -i -e tsc -e clocksource'; give a VM an invariant TSC"};
}

std::optional<Diagnostic> check_cpu_count(const HostView& host) {
  if (host.topology.cpus.size() > 1) return std::nullopt;
  return Diagnostic{
      .check = "cpu-count",
      .seen = "this process may use only one CPU",
      .matters = "its polling threads take turns with each other and with the control thread",
      .fix = "give it two or more, as with 'taskset -c 0-3', 'srun -c 4' or 'mpirun --bind-to none'"};
}

// In CPUs. Any group above the process's own may set it.
std::optional<double> cpu_quota(const HostView& host) {
  std::optional<double> lowest;
  const auto consider = [&](std::optional<uint64_t> quota, std::optional<uint64_t> period) {
    if (!quota || period.value_or(0) == 0) return;
    const double cpus = static_cast<double>(*quota) / static_cast<double>(*period);
    lowest = std::min(cpus, lowest.value_or(cpus));
  };
  const std::string groups = host.root + "/sys/fs/cgroup";
  consider(read_number(groups + "/cpu/cpu.cfs_quota_us"), read_number(groups + "/cpu/cpu.cfs_period_us"));
  // The line is "0::/path".
  std::filesystem::path group = read_field(host.root + "/proc/self/cgroup", "0").value_or(":/").erase(0, 1);
  for (;; group = group.parent_path()) {
    const auto words = split(read_text(groups + group.string() + "/cpu.max").value_or(""), ' ');
    consider(to_unsigned(words.front()), to_unsigned(words.back()));
    if (!group.has_relative_path()) return lowest;
  }
}

std::optional<Diagnostic> check_cpu_quota(const HostView& host) {
  const auto quota = cpu_quota(host);
  if (!quota || *quota >= 2) return std::nullopt;
  return Diagnostic{.check = "cpu-quota",
                    .seen = fmt::format("the control group's quota is {:.3g} CPUs", *quota),
                    .matters = "polling uses it up, and the kernel then stops every thread for milliseconds",
                    .fix = "use whole CPUs in place of a quota, as with 'docker run --cpuset-cpus 0-3'"};
}

std::optional<Diagnostic> check_huge_pages(const HostView& host) {
  if (has_free_huge_pages(host.root)) return std::nullopt;
  return Diagnostic{.check = "huge-pages",
                    .severity = Severity::note,
                    .seen = "no huge pages are free",
                    .matters =
                        "--huge-pages cannot be used, and large buffers on small pages can overflow the "
                        "NIC's address cache",
                    .fix = fmt::format("run '{}'", command_to_reserve_huge_pages(host.root))};
}

}  // namespace

Diagnostics check_host(const HostView& host, const DeviceInfo& device) {
  Diagnostics diagnostics;
  const auto add = [&](std::optional<Diagnostic> diagnostic, bool matters_here) {
    if (!diagnostic) return;
    if (!matters_here) diagnostic->severity = Severity::note;
    diagnostics.push_back(std::move(*diagnostic));
  };
  add(check_memlock(host, device), device.kind != "simulated");
  for (const auto check : {check_governor, check_clock, check_cpu_count, check_cpu_quota, check_huge_pages})
    add(check(host), device.kind == "hardware");
  return diagnostics;
}

Diagnostics quick_checks(const DeviceInfo& port) {
  const HostView host;
  Diagnostics diagnostics = check_port(host, port);
  gather(diagnostics, check_host(host, port), "");
  return diagnostics;
}

}  // namespace rdmabench
