#include "tools/compare/set_up.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "common/error.hpp"
#include "common/text.hpp"
#include "tools/compare/defaults.hpp"
#include "tools/compare/wording.hpp"
#include "tools/suspects/node.hpp"

namespace rdmabench::gate {
namespace {

using Words = std::set<std::string>;

// These differences are shown, and leave the results comparable.
const Words harmless = {"firmware", "profile", "device",        "max_inline",       "tool_version", "clock",
                        "cpus",     "verify",  "data_in_order", "samples_arrivals", "rdma_core"};
const Words of_ends = {"firmware", "profile",    "device",      "max_inline", "tool_version", "clock",
                       "kind",     "board",      "driver",      "protocol",   "link_rate",    "link_width",
                       "mtu",      "pcie_width", "pcie_speed",  "placement",  "host",         "kernel",
                       "cpu",      "governor",   "environment", "gpu",        "gpu_driver",   "rdma_core"};
const Words of_runs = {"ranks", "path", "latency_kind", "cpus", "gpu_path", "all"};
// Names for --allow-change that cover others.
const std::multimap<std::string, std::string> covers = {
    {"pcie", "pcie_width"}, {"pcie", "pcie_speed"},      {"link", "link_rate"},
    {"link", "link_width"}, {"link_rate", "link_width"}, {"device_kind", "kind"},
    {"hostname", "host"},   {"numa", "placement"},       {"inline", "inlined"}};

// How long a point ran does not change what it measures.
const Words of_length = {"iterations",  "duration_ns", "warmup_iterations", "warmup_ns",
                         "repetitions", "seed",        "check_messages",    "soak_ns"};
// Against a log only these must match: the rest is the tuning of that tool and version, or else in the name.
const Words defining = {"op",  "transport", "size",          "qps",  "threads",     "postlist",
                        "mtu", "events",    "bidirectional", "path", "latency_kind"};

struct Fact {
  std::string what;
  std::string where;

  auto operator<=>(const Fact&) const = default;
};

// The values that each fact has among a side's files.
class Facts {
 public:
  void add(const std::string& what, const std::string& where, const std::optional<std::string>& value) {
    if (value && is_known(*value)) values[{what, where}].insert(*value);
  }

  template <typename Number>
  void add_number(const std::string& what, const std::string& where, const std::optional<Number>& value,
                  const std::string& label = "") {
    if (value) add(what, where, label + std::to_string(*value));
  }

  std::map<Fact, Words> values;
};

void add_device(Facts& facts, const std::string& where, const DeviceInfo& device, bool imported) {
  facts.add("device", where, device.name);
  facts.add("kind", where, device.kind);
  facts.add("profile", where, device.profile);
  facts.add("firmware", where, device.firmware);
  facts.add("board", where, device.board);
  if (device.driver)
    facts.add("driver", where, *device.driver + (device.driver_version ? " " + *device.driver_version : ""));
  facts.add("protocol", where, device.link.protocol);
  facts.add("protocol", where + " GID", device.gid_type);
  if (const auto rate = device.link.bits_per_second)
    facts.add("link_rate", where, fmt::format("{:g} Gb/s", *rate / 1e9));
  facts.add_number("link_width", where, device.link.lanes, "x");
  // A log gives the path's MTU, which its points have too, and not the port's.
  if (device.mtu > 0 && !imported) facts.add("mtu", where, std::to_string(device.mtu));
  facts.add_number("placement", where, device.numa_node, "NIC on node ");
  if (device.pcie) {
    facts.add_number("pcie_width", where, device.pcie->width, "x");
    facts.add("pcie_speed", where, device.pcie->speed);
  }
  for (const auto& [transport, bytes] : device.max_inline)
    facts.add("max_inline", fmt::format("{} {}", where, upper_case(transport)), std::to_string(bytes));
}

void add_host(Facts& facts, const HostInfo& host, bool imported, const char* called = nullptr) {
  const std::string where = called != nullptr ? called : fmt::format("rank {}", host.rank);
  for (size_t index = 0; index < host.devices.size(); ++index)
    add_device(facts, index == 0 ? where : fmt::format("{} device {}", where, index + 1), host.devices[index],
               imported);
  // Which of a host's GPUs were used shows in the points' paths.
  std::map<std::string, Words> of_gpus;
  for (const GpuInfo& gpu : host.gpus) {
    of_gpus["gpu"].insert(gpu.model);
    if (gpu.driver)
      of_gpus["gpu_driver"].insert(*gpu.driver + (gpu.driver_version ? " " + *gpu.driver_version : ""));
    if (gpu.pcie && gpu.pcie->width) of_gpus["pcie_width"].insert(fmt::format("x{}", *gpu.pcie->width));
  }
  for (const auto& [what, values] : of_gpus)
    facts.add(what, what == "pcie_width" ? where + " GPU" : where, fmt::to_string(fmt::join(values, ", ")));
  // A name in a log is a guess from a prompt, and the rest would be the importer's.
  if (imported) return;
  facts.add("host", where, host.hostname);
  facts.add("kernel", where, host.kernel);
  facts.add("rdma_core", where, host.rdma_core);
  facts.add("cpu", where, host.cpu.model);
  facts.add("governor", where, host.cpu.governor);
  facts.add("clock", where, host.clock.source);
  facts.add("tool_version", where, host.tool_version);
  std::vector<std::string> variables;
  variables.reserve(host.environment.size());
  for (const auto& [name, value] : host.environment) variables.push_back(fmt::format("{}={}", name, value));
  facts.add("environment", where, variables.empty() ? "none" : fmt::to_string(fmt::join(variables, " ")));
}

Facts facts_of_ends(std::span<const Launch> launches) {
  Facts facts;
  for (const Launch& launch : launches) {
    for (const HostInfo& host : launch.result.hosts) add_host(facts, host, launch.is_imported());
    if (launch.is_imported()) continue;
    facts.add("ranks", "the run", std::to_string(launch.result.hosts.size()));
  }
  return facts;
}

// By node, since the ranks of two scans need not match.
std::map<std::string, Facts> facts_of_nodes(const Side& side) {
  std::map<std::string, Facts> facts;
  for (const Launch& launch : side.launches()) {
    const fleet::Nodes nodes = fleet::nodes_of(launch.result.hosts);
    auto node = nodes.begin();
    for (HostInfo host : launch.result.hosts) {
      for (const DeviceInfo& device : std::exchange(host.devices, {})) {
        host.devices = {device};
        add_host(facts[(node++)->name], host, false, "a NIC");
      }
    }
  }
  return facts;
}

void add_placement(Facts& facts, const PointResult& point, const char* what) {
  std::map<std::string, Words> nodes;
  std::map<std::string, std::set<int>> cpus;
  std::map<std::string, Words> gpu_paths;
  for (const Placement& thread : point.placement) {
    const std::string where = fmt::format("rank {}", thread.rank);
    cpus[where].insert(thread.cpu);
    if (thread.cpu_node) nodes[where + " threads"].insert(fmt::format("node {}", *thread.cpu_node));
    if (thread.memory_node) nodes[where + " memory"].insert(fmt::format("node {}", *thread.memory_node));
    if (thread.gpu)
      gpu_paths[where].insert(fmt::format("{} ({})", thread.gpu->registration, thread.gpu->distance));
  }
  for (const auto& [where, list] : gpu_paths)
    facts.add("gpu_path", where, fmt::to_string(fmt::join(list, ", ")));
  for (const auto& [where, list] : nodes) facts.add(what, where, fmt::to_string(fmt::join(list, ", ")));
  for (const auto& [where, list] : cpus) facts.add("cpus", where, fmt::to_string(fmt::join(list, ",")));
}

Facts facts_of_point(const Occurrences& measured) {
  Facts facts;
  for (const Occurrence& occurrence : measured) {
    const PointResult& point = *occurrence.point;
    facts.add("path", "", point.path);
    facts.add("latency_kind", "", point.latency_kind);
    // A software device is near no node, so a run takes whichever has an idle CPU.
    const char* placement = occurrence.launch->has_software_device() ? "cpus" : "placement";
    add_placement(facts, point, placement);
    for (const auto& [name, value] : point.params.items) {
      if (name.ends_with("cpu_node") || name.ends_with("memory_node")) {
        facts.add(placement, name, to_text(value));
      } else if (!of_length.contains(name)) {
        facts.add(name, "", to_text(value));
      }
    }
  }
  return facts;
}

class Differences {
 public:
  explicit Differences(const Words& allowed) : allowed_(allowed) {
    for (const auto& [name, covered] : covers) {
      if (allowed.contains(name)) allowed_.insert(covered);
    }
  }

  // `point` is empty for the facts of the ends.
  void add(const Facts& before, const Facts& after, const std::string& point, bool with_import) {
    std::set<Fact> all;
    for (const Facts* side : {&before, &after}) {
      for (const auto& item : side->values) all.insert(item.first);
    }
    for (const Fact& fact : all) {
      const Words& old = values_of(before, fact);
      const Words& now = values_of(after, fact);
      const bool is_mixed = old.size() > 1 || now.size() > 1;
      if (!is_mixed && (old.empty() || now.empty() || old == now)) continue;
      // Files of two firmwares are not replicates of either.
      const bool matters = fact.what == "firmware" ? is_mixed
                                                   : !harmless.contains(fact.what) &&
                                                         (!with_import || defining.contains(fact.what));
      const bool allowed = !matters || allowed_.contains(fact.what) || allowed_.contains("all");
      auto& points = found_[{allowed, fact, joined_or_unknown(old), joined_or_unknown(now)}];
      if (!point.empty()) points.push_back(point);
    }
  }

  // Where those added were a fleet's nodes, a change in a few is what the comparison is there to find.
  std::vector<Difference> list(size_t nodes = 0) const {
    std::vector<Difference> differences;
    for (const auto& [key, points] : found_) {
      const auto& [allowed, fact, old, now] = key;
      if (nodes > 0) {
        differences.push_back({fact.what, some_of(points), old, now, allowed || 2 * points.size() < nodes});
        continue;
      }
      const std::string at = points.size() == 1 ? points.front() : count_of(points.size(), "point");
      const std::string where = points.empty()       ? fact.where
                                : fact.where.empty() ? at
                                                     : fact.where + " at " + at;
      differences.push_back({fact.what, where, old, now, allowed});
    }
    return differences;
  }

 private:
  static const Words& values_of(const Facts& facts, const Fact& fact) {
    static const Words none;
    const auto found = facts.values.find(fact);
    return found == facts.values.end() ? none : found->second;
  }

  static std::string joined_or_unknown(const Words& values) {
    return values.empty() ? "unknown" : fmt::to_string(fmt::join(values, " and "));
  }

  Words allowed_;
  std::map<std::tuple<bool, Fact, std::string, std::string>, std::vector<std::string>> found_;
};

void refuse_unknown_changes(const Words& allowed, const Side& baseline, const Side& candidate) {
  Words unknown = allowed;
  std::erase_if(unknown, [](const std::string& name) {
    return of_ends.contains(name) || of_runs.contains(name) || defining.contains(name) ||
           covers.contains(name);
  });
  for (const Side* side : {&baseline, &candidate}) {
    for (const std::string& name : side->point_names()) {
      const NamedValues& params = side->find(name).front().point->params;
      std::erase_if(unknown, [&](const std::string& param) { return params.find(param) != nullptr; });
    }
  }
  if (unknown.empty()) return;
  Words valid = of_ends;
  valid.insert(of_runs.begin(), of_runs.end());
  std::erase_if(valid, [](const std::string& name) { return harmless.contains(name); });
  throw UsageError(
      fmt::format("--allow-change: there is no '{}'; use one of {}, or a point's setting such as depth",
                  *unknown.begin(), fmt::join(valid, ", ")));
}

bool any_imported(const Occurrences& occurrences) {
  return std::ranges::any_of(occurrences, [](const Occurrence& one) { return one.launch->is_imported(); });
}

// What each end that is meant has for it.
Words found_for(const Expectation& expected, const Launch& launch) {
  Words found;
  for (const HostInfo& host : launch.result.hosts) {
    if (expected.end && expected.end != host.hostname && expected.end != std::to_string(host.rank)) continue;
    Facts facts;
    add_host(facts, host, launch.is_imported());
    std::erase_if(facts.values, [&](const auto& item) {
      return item.first.what != expected.what || item.first.where.ends_with("GID");
    });
    if (facts.values.empty()) found.insert(fmt::format("does not record it for rank {}", host.rank));
    for (const auto& [fact, values] : facts.values) {
      const std::string& value = *values.begin();
      found.insert(value == expected.value ? "" : fmt::format("has {} at {}", value, fact.where));
    }
  }
  if (found.empty()) return {"has no such end"};
  found.erase("");
  return found;
}

std::vector<Difference> differences_between(const Launch& one, const Launch& other, const Words& allowed) {
  Differences differences(allowed);
  differences.add(facts_of_ends({&one, 1}), facts_of_ends({&other, 1}), "", false);
  std::map<std::string_view, const PointResult*> others;
  for (const PointResult& point : other.result.points) others.emplace(point.name, &point);
  for (const PointResult& point : one.result.points) {
    const auto twin = others.find(point.name);
    if (twin == others.end() || point.status != Status::ok || twin->second->status != Status::ok) continue;
    differences.add(facts_of_point({{&one, &point}}), facts_of_point({{&other, twin->second}}), point.name,
                    one.is_imported() || other.is_imported());
  }
  return differences.list();
}

}  // namespace

bool are_comparable(const Launch& baseline, const Launch& candidate, const Options& options) {
  return std::ranges::all_of(differences_between(baseline, candidate, options.allowed_changes),
                             &Difference::allowed);
}

bool are_replicates(const Launch& one, const Launch& other, const Options& options) {
  const bool may_mix_firmware = options.allowed_changes.contains("firmware");
  return std::ranges::all_of(differences_between(one, other, {}), [&](const Difference& difference) {
    return difference.what == "firmware" ? may_mix_firmware : difference.allowed;
  });
}

void compare_set_ups(const Side& baseline, const Side& candidate, const std::vector<std::string>& points,
                     const Options& options, Comparison& comparison) {
  refuse_unknown_changes(options.allowed_changes, baseline, candidate);
  Differences differences(options.allowed_changes);
  if (candidate.is_of_scans()) {
    Differences of_nodes(options.allowed_changes);
    auto before = facts_of_nodes(baseline);
    const auto after = facts_of_nodes(candidate);
    for (const auto& [node, facts] : after) of_nodes.add(before[node], facts, node, false);
    comparison.differences = of_nodes.list(after.size());
  } else {
    differences.add(facts_of_ends(baseline.launches()), facts_of_ends(candidate.launches()), "", false);
  }
  for (const std::string& name : points) {
    const Occurrences before = with_status(baseline.find(name), Status::ok);
    const Occurrences after = with_status(candidate.find(name), Status::ok);
    differences.add(facts_of_point(before), facts_of_point(after), name,
                    any_imported(before) || any_imported(after));
  }
  std::ranges::move(differences.list(), std::back_inserter(comparison.differences));

  std::vector<std::string> refused;
  for (const Difference& difference : comparison.differences) {
    if (!difference.allowed) add_once(refused, difference.what);
  }
  if (refused.empty()) return;
  if (const auto cause = changed_defaults(comparison.differences, baseline, candidate)) {
    comparison.defaults_changed = true;
    comparison.problems.push_back(
        fmt::format("The set-ups differ only because {}, so the results are not comparable. Measure the "
                    "candidate again with "
                    "the baseline's values, through 'run --like', or give --allow-change {}.",
                    *cause, fmt::join(refused, ",")));
    return;
  }
  comparison.problems.push_back(fmt::format(
      "The set-ups differ in {}, so the results are not comparable. Restore that, or if it is the "
      "change under test, give --allow-change {}.",
      fmt::join(refused, ", "), fmt::join(refused, ",")));
}

void check_expectations(const Side& candidate, const std::vector<Expectation>& expectations,
                        std::vector<std::string>& problems) {
  for (const Expectation& expected : expectations) {
    if (!of_ends.contains(expected.what)) {
      throw UsageError(
          fmt::format("--expect: there is no '{}'; use one of {}", expected.what, fmt::join(of_ends, ", ")));
    }
    for (const Launch& launch : candidate.launches()) {
      const Words wrong = found_for(expected, launch);
      if (wrong.empty()) continue;
      problems.push_back(
          fmt::format("Expected {} {}{}, but {} {}.{}", expected.what, expected.value,
                      expected.end ? " at " + *expected.end : "", launch.file, fmt::join(wrong, " and "),
                      expected.what == "firmware"
                          ? " A flash takes effect only once the NIC is reset or the host rebooted."
                          : ""));
    }
  }
}

}  // namespace rdmabench::gate
