#include "tools/console/heading.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "common/error.hpp"
#include "harness/plan/benchmark.hpp"

namespace rdmabench {
namespace {

std::string title(const std::string& benchmark) {
  const auto found = all_benchmarks().find(benchmark);
  return printable(benchmark) + (found == all_benchmarks().end() ? "" : ": " + found->second.question) + '\n';
}

std::string describe_end(const FlowEnd& end, const DeviceInfo* device) {
  const DeviceInfo unlisted{.name = end.device, .port = end.port};
  return fmt::format("rank {} on {}, {}", end.rank, printable(end.host),
                     describe_device(device != nullptr ? *device : unlisted));
}

// A flow in the opposite direction adds no line.
std::string describe_ends(const std::vector<HostInfo>& hosts, Points points) {
  std::string text;
  std::set<std::tuple<int, std::string, int>> seen;
  std::set<std::string> kinds;
  const auto add = [&](const char* label, const FlowEnd& end, bool again) {
    if (!seen.emplace(end.rank, end.device, end.port).second && !again) return false;
    const DeviceInfo* device = find_device(hosts, end);
    if (device != nullptr) kinds.insert(device->kind);
    text += fmt::format("  {:6}{}\n", label, describe_end(end, device));
    return true;
  };
  for (const PointResult* point : points) {
    for (const Flow& flow : point->flows) {
      if (flow.role) continue;
      const bool new_source = add("from", flow.from, false);
      add("to", flow.to, new_source);
    }
  }
  if (kinds.contains("simulated")) text += "  The NIC is simulated: these figures are not a real NIC's.\n";
  if (kinds.contains("software")) {
    text += "  A software device does its work on the CPU: these figures are not a real NIC's.\n";
  }
  return text;
}

std::string describe_path(Points points) {
  const auto loopbacks = static_cast<size_t>(
      std::ranges::count_if(points, [](const PointResult* point) { return point->path == "loopback"; }));
  if (loopbacks == 0 || std::ranges::none_of(points, sends_messages)) return "";
  return fmt::format("  The path {}is loopback, not the wire: no cable or switch is measured.\n",
                     loopbacks == points.size() ? "" : "of some points ");
}

}  // namespace

const DeviceInfo* find_device(const std::vector<HostInfo>& hosts, const FlowEnd& end) {
  const auto host = std::ranges::find(hosts, end.rank, &HostInfo::rank);
  if (host == hosts.end()) return nullptr;
  const auto device = std::ranges::find_if(host->devices, [&](const DeviceInfo& candidate) {
    return candidate.name == end.device && candidate.port == end.port;
  });
  return device == host->devices.end() ? nullptr : &*device;
}

std::string table_heading(const std::string& benchmark, const std::vector<HostInfo>& hosts, Points points) {
  return title(benchmark) + describe_ends(hosts, points) + describe_path(points);
}

std::string describe_ranks(const std::vector<HostInfo>& hosts) {
  std::vector<std::string> descriptions;
  std::map<std::string, std::vector<int>> ranks;
  for (const HostInfo& host : hosts) {
    for (const DeviceInfo& device : host.devices) {
      std::string description = fmt::format("{}: {}\n", printable(host.hostname), describe_device(device));
      for (const std::string& choice : device.choices) description += "  " + printable(choice) + '\n';
      std::vector<int>& sharing = ranks[description];
      if (sharing.empty()) descriptions.push_back(description);
      sharing.push_back(host.rank);
    }
  }
  std::string text;
  for (const std::string& description : descriptions) {
    const std::vector<int>& sharing = ranks[description];
    text +=
        fmt::format("rank{} {} on {}", sharing.size() > 1 ? "s" : "", fmt::join(sharing, ", "), description);
  }
  return text;
}

}  // namespace rdmabench
