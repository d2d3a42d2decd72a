#include "tools/console/heading.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "common/error.hpp"
#include "common/text.hpp"
#include "harness/plan/benchmark.hpp"

namespace rdmabench {
namespace {

std::string title(const std::string& benchmark) {
  const auto found = all_benchmarks().find(benchmark);
  return printable(benchmark) + (found == all_benchmarks().end() ? "" : ": " + found->second.question) + '\n';
}

std::string describe_port(const FlowEnd& end, const DeviceInfo* device) {
  const DeviceInfo unlisted{.name = end.device, .port = end.port};
  return printable(end.host) + ", " + describe_device(device != nullptr ? *device : unlisted);
}

std::string describe_path(Points points) {
  const auto loopbacks = static_cast<size_t>(
      std::ranges::count_if(points, [](const PointResult* point) { return point->path == "loopback"; }));
  if (loopbacks == 0 || std::ranges::none_of(points, sends_messages)) return "";
  return loopbacks == points.size() ? "in loopback, so no cable or switch is measured"
                                    : "some points are in loopback, so they measure no cable or switch";
}

// A flow in the opposite direction adds no line, and two ranks on one port share a line.
std::string describe_ends(const std::vector<HostInfo>& hosts, Points points) {
  std::string text;
  std::set<std::tuple<int, std::string, int>> seen;
  std::set<std::string> ports;
  const auto add = [&](const char* label, const FlowEnd& end, bool again) {
    if (!seen.emplace(end.rank, end.device, end.port).second && !again) return false;
    const std::string port = describe_port(end, find_device(hosts, end));
    ports.insert(port);
    text += fmt::format("  {:6}rank {} on {}\n", label, end.rank, port);
    return true;
  };
  for (const PointResult* point : points) {
    for (const Flow& flow : point->flows) {
      if (flow.role) continue;
      const bool new_source = add("from", flow.from, false);
      add("to", flow.to, new_source);
    }
  }
  const std::string path = describe_path(points);
  if (path.empty()) return text;
  if (ports.size() == 1 && seen.size() <= 2) return wrap("  ", {"on " + *ports.begin(), path}, ", ");
  return text + "  " + path + '\n';
}

// "mlx5_0 port 1: the only active port; GID 3 (10.0.0.1, RoCE v2, eth2): RoCE v2", in its parts.
std::vector<std::string> describe_choices(const DeviceInfo& device) {
  const std::string port = fmt::format("{} port {}", device.name, device.port);
  std::vector<std::string> parts = {describe_device(device)};
  for (const std::string& choice : device.choices) {
    if (parts.size() == 1 && choice.starts_with(port + ':')) {
      parts.front() += printable(choice.substr(port.size()));
    } else {
      parts.push_back(printable(choice));
    }
  }
  return parts;
}

std::string describe_limits(const DeviceInfo& device) {
  std::string text = fmt::format("MTU {}", device.mtu);
  for (const auto& [transport, bytes] : device.max_inline)
    text += fmt::format(", {} inlines {} B", upper_case(printable(transport)), bytes);
  return text;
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
  return title(benchmark) + describe_ends(hosts, points);
}

std::string describe_ranks(const std::vector<HostInfo>& hosts, bool with_limits) {
  using Parts = std::vector<std::string>;
  std::vector<Parts> descriptions;
  std::map<Parts, std::vector<int>> ranks;
  for (const HostInfo& host : hosts) {
    for (const DeviceInfo& device : host.devices) {
      Parts parts = describe_choices(device);
      if (with_limits) parts.push_back(describe_limits(device));
      parts.front().insert(0, printable(host.hostname) + ", ");
      std::vector<int>& sharing = ranks[parts];
      if (sharing.empty()) descriptions.push_back(parts);
      sharing.push_back(host.rank);
    }
  }
  std::string text;
  for (Parts& parts : descriptions) {
    const std::vector<int>& sharing = ranks[parts];
    parts.front().insert(
        0, fmt::format("rank{} {} on ", sharing.size() > 1 ? "s" : "", fmt::join(sharing, ", ")));
    text += wrap("", parts, "; ");
  }
  return text;
}

}  // namespace rdmabench
