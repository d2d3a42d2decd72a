#include "tools/sweep/record.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "common/error.hpp"
#include "common/json.hpp"
#include "common/result_file.hpp"

namespace rdmabench {
namespace {

using Differences = std::vector<std::string>;

Json settings_record(const Settings& settings) {
  return {{"repetitions", settings.repetitions},
          {"iterations", settings.iterations},
          {"duration_ns", settings.iterations ? std::nullopt : std::optional(settings.duration)},
          {"warmup_ns", settings.warmup},
          {"bytes", settings.bytes},
          {"interval_ns", settings.interval},
          {"verify", settings.verify},
          {"check_messages", settings.check_messages},
          {"soak_ns", settings.soak},
          {"also_alone", settings.also_alone ? std::optional(true) : std::nullopt},
          {"rdma_cm", settings.rdma_cm},
          {"cpus", settings.cpus},
          {"peer_cpus", settings.peer_cpus}};
}

std::string shown_in_difference(const Json& value) {
  return value.is_null() ? "not set" : dump(value);
}

// `owner` is like "rank 0's".
void add_differences(const std::string& owner, const Json& before,
                     const Json& now,  // NOLINT(misc-no-recursion)
                     Differences& differences) {
  if (before == now) return;
  if (!before.is_object() || !now.is_object()) {
    differences.push_back(
        fmt::format("{} was {} and is now {}", owner, shown_in_difference(before), shown_in_difference(now)));
    return;
  }
  Json keys = before;
  keys.update(now);
  for (const auto& member : keys.items()) {
    const std::string& key = member.key();
    add_differences(fmt::format("{} {}", owner, key == "mtu" ? "MTU" : key), before.value(key, Json()),
                    now.value(key, Json()), differences);
  }
}

// A result of format 1 need not have these facts.
void forget_what_is_not_recorded(const HostInfo& earlier, HostInfo& now) {
  if (!earlier.rdma_core) now.rdma_core.reset();
  for (size_t index = 0; index < std::min(earlier.devices.size(), now.devices.size()); ++index) {
    if (!earlier.devices[index].guid) now.devices[index].guid.reset();
    if (!earlier.devices[index].pci_id) now.devices[index].pci_id.reset();
  }
}

// Without what two launches on one set-up need not share: measured figures, counters, wording, what only root
// can read, and the LID, which the subnet manager may hand out anew.
Json lasting_facts(const HostInfo& host) {
  Json facts = host;
  facts["clock"] = host.clock.source;
  facts.erase("command_line");
  facts["number of devices"] = host.devices.size();
  for (size_t index = 0; index < host.devices.size(); ++index) {
    Json device = host.devices[index];
    for (const char* key : {"choices", "lid", "counters_before", "chip", "product", "part_number"})
      device.erase(key);
    // Each process has a simulated NIC of its own.
    if (device["kind"] == "simulated") {
      device.erase("gid");
      device.erase("guid");
    }
    facts[index == 0 ? "device" : fmt::format("device {}", index + 1)] = std::move(device);
  }
  facts.erase("devices");
  for (Json gpu : facts.value("gpus", Json::array())) {
    // It follows the GPU's power state.
    if (gpu["pcie"].is_object()) gpu["pcie"].erase("speed");
    const std::string name = "GPU " + gpu["memory"].get<std::string>();
    facts[name] = std::move(gpu);
  }
  facts.erase("gpus");
  return facts;
}

bool is_new_transport(const Result& earlier, const std::string& transport) {
  const auto has_it = [&](const DeviceInfo& device) { return device.max_inline.contains(transport); };
  return all_transports().contains(transport) && find_transport(transport).query != nullptr &&
         std::ranges::none_of(
             earlier.hosts, [&](const HostInfo& host) { return std::ranges::any_of(host.devices, has_it); });
}

struct RecordedPoint {
  std::string name;
  const Json* settings;
};

std::vector<RecordedPoint> recorded_points(const Json& plan) {
  std::vector<RecordedPoint> points;
  for (const Json& group : plan.at("groups")) {
    for (const Json& name : group.at("points")) points.push_back({name, &group.at("settings")});
  }
  return points;
}

void add_missing(const std::vector<RecordedPoint>& from, const std::vector<RecordedPoint>& in,
                 const char* what, Differences& differences) {
  std::unordered_set<std::string_view> names;
  for (const RecordedPoint& point : in) names.insert(point.name);
  const auto is_missing = [&](const RecordedPoint& point) { return !names.contains(point.name); };
  const auto count = std::ranges::count_if(from, is_missing);
  if (count == 0) return;
  differences.push_back(fmt::format("{}{} {} {}", std::ranges::find_if(from, is_missing)->name,
                                    count > 1 ? fmt::format(" and {} more", count - 1) : "",
                                    count > 1 ? "are" : "is", what));
}

Differences differences_between_plans(const Json& before, const Json& now) {
  Differences differences;
  add_differences("shuffling", before.at("shuffled"), now.at("shuffled"), differences);
  const auto old_points = recorded_points(before);
  const auto new_points = recorded_points(now);
  add_missing(old_points, new_points, "no longer planned", differences);
  add_missing(new_points, old_points, "new", differences);
  for (size_t position = 0; differences.empty() && position < old_points.size(); ++position) {
    const RecordedPoint& point = old_points[position];
    if (position >= new_points.size() || point.name != new_points[position].name) {
      differences.push_back(point.name + " has another place in the order");
    } else {
      add_differences(fmt::format("for {},", point.name), *point.settings, *new_points[position].settings,
                      differences);
    }
  }
  return differences;
}

}  // namespace

std::string record_suite(const Suite& suite, const std::vector<std::string>& command, bool shuffled,
                         const std::vector<std::string>& resumed_at) {
  Json json = {{"name", suite.name}, {"command", command}, {"shuffled", shuffled}};
  if (!suite.caution.empty()) json["caution"] = suite.caution;
  for (const auto& [metric, text] : suite.criteria.thresholds) json["thresholds"][metric] = text;
  for (const SuiteLimit& limit : suite.criteria.limits) {
    Json& entry = json["limits"].emplace_back();
    if (!limit.points.empty()) entry["points"] = limit.points;
    entry["require"] = limit.require;
  }
  if (!resumed_at.empty()) json["resumed_at"] = resumed_at;
  return dump(json);
}

std::vector<std::string> recorded_resumptions(const Result& result) {
  std::vector<std::string> times;
  const auto section = result.sections.find(suite_section);
  if (section == result.sections.end()) return times;
  for (const Json& time : parse_json(section->second).value("resumed_at", Json::array())) {
    if (time.is_string()) times.push_back(time);
  }
  return times;
}

std::string record_plan(const SweepPlan& plan) {
  Json groups = Json::array();
  const Settings* settings = nullptr;
  for (const PlannedPoint& planned : plan.points) {
    if (std::exchange(settings, planned.settings.get()) != planned.settings.get())
      groups.push_back({{"settings", settings_record(*settings)}});
    groups.back()["points"].push_back(planned.point.name);
  }
  return dump({{"shuffled", plan.shuffled}, {"groups", std::move(groups)}});
}

void leave_out_new_transports(SweepPlan& plan, const Result& earlier) {
  const auto section = earlier.sections.find(plan_section);
  std::erase_if(plan.points, [&](const PlannedPoint& planned) {
    const Point& point = planned.point;
    const Value* transport = point.values.find(axis::transport);
    if (transport == nullptr || !is_new_transport(earlier, to_text(*transport))) return false;
    // One that was asked for, although the device lacks it, was planned then too.
    return section != earlier.sections.end()
               ? section->second.find(dump(Json(point.name))) == std::string::npos
               : std::ranges::count(earlier.points, point.name, &PointResult::name) == 0;
  });
}

std::vector<std::string> plan_differences(const Result& earlier, const SweepPlan& plan) {
  const auto section = earlier.sections.find(plan_section);
  if (section == earlier.sections.end()) return {};
  try {
    return differences_between_plans(parse_json(section->second), parse_json(record_plan(plan)));
  } catch (const Json::exception& error) {
    return {fmt::format("its record is damaged ({})", error.what())};
  }
}

std::vector<std::string> set_up_differences(const Result& earlier, const Result& now) {
  Differences differences;
  add_differences("the rendezvous", earlier.rendezvous, now.rendezvous, differences);
  add_differences("the number of ranks", earlier.hosts.size(), now.hosts.size(), differences);
  for (size_t rank = 0; rank < std::min(earlier.hosts.size(), now.hosts.size()); ++rank) {
    HostInfo host = now.hosts[rank];
    // A release that knows more transports has probed those too.
    for (DeviceInfo& device : host.devices)
      std::erase_if(device.max_inline,
                    [&](const auto& limit) { return is_new_transport(earlier, limit.first); });
    forget_what_is_not_recorded(earlier.hosts[rank], host);
    // Through text, as the earlier facts went: that replaces bytes which are not UTF-8.
    add_differences(fmt::format("rank {}'s", rank), lasting_facts(earlier.hosts[rank]),
                    parse_json(dump(lasting_facts(host))), differences);
  }
  return differences;
}

}  // namespace rdmabench
