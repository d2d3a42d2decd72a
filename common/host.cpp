#include "common/host.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <string_view>

#include "common/clock.hpp"
#include "common/command_words.hpp"
#include "common/error.hpp"
#include "common/host_name.hpp"
#include "common/sysfs.hpp"
#include "common/topology.hpp"

namespace rdmabench {
namespace {

std::map<std::string, std::string> provider_variables() {
  constexpr std::array<std::string_view, 14> prefixes = {"MLX4_",   "MLX5_",  "RDMAV_", "IBV_", "VERBS_",
                                                         "RDMACM_", "IRDMA_", "BNXT_",  "EFA_", "CXGB4_",
                                                         "HNS_",    "QELR_",  "IONIC_", "SIW_"};
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    // That is the default, and the harness sets it itself.
    if (text == "MLX5_SCATTER_TO_CQE=1") continue;
    const size_t equals = text.find('=');
    if (std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); })) {
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return variables;
}

std::vector<std::string> command_line() {
  std::ifstream file("/proc/self/cmdline");
  std::vector<std::string> words;
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  return words;
}

}  // namespace

std::string tool_version() {
  // Volatile keeps the text whole in the program, where a test replaces it to make another version.
  static const char* const volatile version = RDMABENCH_VERSION;
  return version;
}

// rdma-core has no call for this, but it names each library LIBRARY.so.MAJOR.MINOR.RELEASE.
std::optional<std::string> rdma_core_version(const std::string& maps) {
  constexpr std::string_view library = "/libibverbs.so.";
  const size_t found = maps.find(library);
  if (found == std::string::npos) return std::nullopt;
  const size_t start = found + library.size();
  const auto numbers = split(maps.substr(start, maps.find_first_not_of("0123456789.", start) - start), '.');
  if (numbers.size() < 3) return std::nullopt;
  const std::string release = fmt::format("{}", fmt::join(numbers.begin() + 2, numbers.end(), "."));
  return release == "0" ? std::nullopt : std::optional(release);
}

HostInfo describe_this_host() {
  utsname system{};
  uname(&system);
  const Topology& topology = Topology::get();
  const Clock& clock = Clock::get();
  const auto governor = read_text(
      fmt::format("/sys/devices/system/cpu/cpu{}/cpufreq/scaling_governor", topology.cpus.front().id));
  return {
      .hostname = this_host_name(),
      .kernel = system.release,
      .architecture = system.machine,
      .cpu = {read_field("/proc/cpuinfo", "model name"), static_cast<int>(topology.cpus.size()), governor},
      .numa_nodes = topology.memory_nodes,
      .clock = {clock.source, clock.resolution_ns, clock.cost_ns},
      .environment = provider_variables(),
      .tool_version = tool_version(),
      .command_line = without_secrets(command_line()),
      .rdma_core = rdma_core_version(read_text("/proc/self/maps").value_or("")),
  };
}

std::string machine_id() {
  utsname system{};
  uname(&system);
  return read_text("/proc/sys/kernel/random/boot_id").value_or(system.nodename);
}

std::string describe_device(const DeviceInfo& device) {
  std::string text = fmt::format("{} port {}", device.name, device.port);
  if (device.kind == "simulated") {
    text += fmt::format(" [SIMULATED NIC, profile {}: not hardware]", device.profile.value_or("unknown"));
  } else if (device.kind == "software") {
    text += " [SOFTWARE device: not hardware]";
  }
  return printable(text);
}

}  // namespace rdmabench
