#include "tools/sweep/like.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/json.hpp"
#include "common/text.hpp"
#include "tools/sweep/record.hpp"

namespace rdmabench {
namespace {

Json suite_record_of(const Result& result) {
  const auto section = result.sections.find(suite_section);
  return section == result.sections.end() ? Json::object() : parse_json(section->second);
}

std::optional<Point> group_like(const PointResult& stored, const std::string& name) {
  const Params params(group_params(stored.params, name));
  const auto benchmark =
      all_benchmarks().find(params.has("benchmark") ? to_text(params.at("benchmark")) : "");
  if (benchmark == all_benchmarks().end()) return std::nullopt;
  Point group{.benchmark = &benchmark->second, .name = name, .in_force = params.values()};
  if (params.has("path")) {
    group.path = {to_text(params.at("path")), params.has("at") ? to_text(params.at("at")) : FlowPath{}.at};
    if (!axis::background_path.accepts(group.path->path) || !axis::background_at.accepts(group.path->at))
      return std::nullopt;
  }
  for (const AnyAxis* axis : all_axes()) {
    // Nothing is in force in a skipped point, whose params are what was asked for.
    const bool is_asked = group.benchmark->is_key(*axis) ||
                          (axis->recorded_only_if_given && params.has(*axis)) ||
                          (stored.status == Status::skipped && params.has(*axis) &&
                           params.at(*axis) != group.benchmark->default_of(*axis));
    if (!is_asked) continue;
    if (!params.has(*axis) || !axis->accepts(params.at(*axis))) return std::nullopt;
    group.values.items.emplace_back(*axis, params.at(*axis));
  }
  return group;
}

// Nothing for one that 'run' has no benchmark or axes for, such as a log's row with multicast.
std::optional<Point> point_like(const PointResult& stored) {
  const auto benchmark = all_benchmarks().find(stored.benchmark);
  if (benchmark == all_benchmarks().end()) return std::nullopt;
  const bool is_scan = benchmark->second.traffic == Traffic::scan;
  Point point{.benchmark = &benchmark->second,
              .name = stored.name.substr(0, is_scan ? stored.name.find("/round:") : std::string::npos),
              .in_force = stored.params};
  // A skipped point records what was asked for, with the defaults that needed no device.
  if (stored.status == Status::skipped) point.in_force = {};
  Params values;
  for (const auto& [name, asked] : stored.axes.items) {
    if (is_scan && name == "round") continue;
    if (name == with_axis) {
      for (const std::string& group_name : split(to_text(asked), '+')) {
        auto group = group_like(stored, group_name);
        if (!group) return std::nullopt;
        point.concurrent.push_back(std::move(*group));
      }
      point.axes.items.emplace_back(name, asked);
      continue;
    }
    const AnyAxis* axis = find_axis(name);
    const bool is_only_a_label =
        to_text(asked).starts_with('=') || (axis != nullptr && axis->kind == AnyAxis::Kind::text);
    const Value* value = is_only_a_label ? stored.params.find(name) : &asked;
    if (axis == nullptr || !point.benchmark->allows(*axis, SweepItem{asked}) ||
        (value != nullptr && !axis->accepts(*value)))
      return std::nullopt;
    point.axes.items.emplace_back(name, asked);
    if (value != nullptr) values.set(name, *value);
  }
  if (!std::ranges::all_of(point.benchmark->axes, [&](const KeyAxis& key) { return values.has(key.name); }))
    return std::nullopt;
  // These come first, since today's defaults for them may not even fit the host.
  for (const AnyAxis* each : all_axes()) {
    const AnyAxis& axis = *each;
    const Value* value = stored.params.find(axis.name);
    if (axis.first_default && value != nullptr && axis.accepts(*value)) values.set(axis.name, *value);
  }
  point.values = values.values();
  return point;
}

GivenSettings settings_like(const Params& params) {
  const auto time = [&](const char* name) {
    return params.given(name) >= 0 ? std::optional(Duration(*params.given(name))) : std::nullopt;
  };
  const auto above_zero = [&](const char* name) {
    return params.given(name) > 0 ? params.given(name) : std::nullopt;
  };
  GivenSettings given{.iterations = above_zero("iterations"),
                      .duration = above_zero("duration_ns") ? time("duration_ns") : std::nullopt,
                      // With a count of its own it was worked out, and will be again.
                      .warmup = params.has("warmup_iterations") ? std::nullopt : time("warmup_ns"),
                      .check_messages = params.given("check_messages"),
                      .soak = time("soak_ns"),
                      .also_alone = params.is(param::also_alone, true)};
  if (const auto count = above_zero("repetitions"))
    given.repetitions = std::min<int64_t>(*count, most_repetitions);
  // A set-up call moves no data, so there it was nobody's choice.
  if (params.has("verify") && !params.has("call")) given.verify = params.at("verify") == Value(true);
  return given;
}

void take_criteria(Suite& suite, const Json& record, const std::string& file) {
  suite.name = record.value("name", suite.entries.front().benchmark->name);
  suite.shuffle = record.value("shuffled", false);
  suite.caution = record.value("caution", "");
  const Json thresholds = record.value("thresholds", Json::object());
  for (const auto& [metric, text] : thresholds.items())
    suite.criteria.thresholds.emplace_back(metric, text.is_string() ? text.get<std::string>() : dump(text));
  for (const Json& limit : record.value("limits", Json::array()))
    suite.criteria.limits.push_back({limit.value("points", ""), limit.at("require"), file});
}

// Empty unless they all used one port of one name.
CommandWords port_of(std::span<const HostInfo> hosts, const char* device_flag, const char* port_flag) {
  const auto is_like_first = [&](const HostInfo& host) {
    return host.devices.size() == 1 && host.devices[0].name == hosts[0].devices[0].name &&
           host.devices[0].port == hosts[0].devices[0].port;
  };
  if (hosts.empty() || !std::ranges::all_of(hosts, is_like_first)) return {};
  return {device_flag, hosts[0].devices[0].name, port_flag, std::to_string(hosts[0].devices[0].port)};
}

}  // namespace

Suite suite_like(const Result& earlier, const std::string& file) {
  Suite suite;
  std::map<std::string, size_t> positions;
  std::vector<std::string> foreign;
  for (const PointResult& stored : earlier.points) {
    auto point = point_like(stored);
    if (!point) {
      foreign.push_back(stored.name);
      continue;
    }
    // A scan has each of its quantities in every round.
    const auto [known, is_new] = positions.try_emplace(point->name, suite.entries.size());
    if (is_new) suite.entries.emplace_back();
    if (!is_new && stored.status != Status::ok) continue;
    suite.entries[known->second] = {
        .benchmark = point->benchmark, .settings = settings_like(Params(stored.params)), .repeated = point};
  }
  if (suite.entries.empty()) {
    throw UsageError(fmt::format("--like: '{}' has no point that 'run' can measure{}; give a result of 'run'",
                                 file, foreign.empty() ? "" : " (the first is " + foreign.front() + ")"));
  }
  if (!foreign.empty()) {
    suite.warnings.push_back(
        fmt::format("'run' cannot measure {} of the points in {}, such as {}; they are left out",
                    foreign.size(), file, foreign.front()));
  }
  try {
    take_criteria(suite, suite_record_of(earlier), file);
  } catch (const Json::exception& error) {
    throw UsageError(
        fmt::format("'{}' is damaged in its suite ({}); use an unchanged copy", file, error.what()));
  }
  return suite;
}

CommandWords flags_like(const Result& earlier, const CommandWords& given) {
  if (earlier.hosts.empty() || earlier.sections.contains("imported")) return {};
  const CommandWords command = suite_record_of(earlier).value("command", earlier.hosts.front().command_line);
  CommandWords flags;
  const auto append = [&](const CommandWords& more) { flags.insert(flags.end(), more.begin(), more.end()); };
  // Nothing that names a program to run, or weakens authentication, is taken from a file.
  for (const std::string_view group : std::initializer_list<std::string_view>{
           own_port_flags, peer_flags, peer_port_flags, "--cpus=", "--peer-cpus=", "-R --rdma-cm",
           "--partners= --pairs-from= --only=", "--expect-nics=", "--threshold=", "--lead-only"}) {
    if (uses_of_flags(given, group).empty()) append(uses_of_flags(command, group));
  }
  const auto has = [&](std::string_view group) {
    return !uses_of_flags(given, group).empty() || !uses_of_flags(flags, group).empty();
  };
  if (earlier.sections.contains("fleet") || !uses_of_flags(given, own_port_flags).empty()) return flags;
  const std::span hosts(earlier.hosts);
  const bool has_agents = has("--peer= --hosts=");
  // A launcher gives every rank the same flags.
  if (!has("-d= --device= -i= --ib-port=")) append(port_of(has_agents ? hosts.first(1) : hosts, "-d", "-i"));
  if (has_agents && !has(peer_port_flags))
    append(port_of(hosts.subspan(1), "--peer-device", "--peer-ib-port"));
  return flags;
}

void take_settings_without_keys(Settings& settings, const Params& in_force, const Overrides& flags) {
  settings.rdma_cm |= in_force.has("rdma_cm") && in_force.at("rdma_cm") == Value(true);
  if (const auto interval = in_force.given("interval_ns"); interval && !settings.interval)
    settings.interval = Duration(*interval);
  if (flags.settings.duration || flags.settings.iterations || settings.bytes || settings.forever) return;
  settings.bytes = in_force.given("bytes");
  settings.forever = in_force.has("forever");
}

}  // namespace rdmabench
