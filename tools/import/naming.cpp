#include "tools/import/naming.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace rdmabench::perftest {
namespace {

using Group = std::vector<Reading*>;

void add_axis(PointResult& point, const std::string& axis, const Value& value) {
  point.axes.items.emplace_back(axis, value);
  compose_name(point);
}

std::map<std::string, Group> by_name(std::vector<Reading>& readings) {
  std::map<std::string, Group> groups;
  for (Reading& reading : readings) {
    compose_name(reading.point);
    groups[reading.point.name].push_back(&reading);
  }
  return groups;
}

bool is_copy(const Reading& one, const Reading& other) {
  if (one.run == other.run) return !one.run->overlaps || one.run->has_other_end;
  if (!one.run->psns.empty() && !other.run->psns.empty() && !share_connection(*one.run, *other.run))
    return false;
  return is_server(*one.run) != is_server(*other.run) ||
         (one.point.params.items == other.point.params.items &&
          one.run->field("device") == other.run->field("device"));
}

// Where the two ends' lines are mixed, the receiver's row is the one without a peak.
Group servers_in(const Group& group) {
  const auto has_peak = [](const Reading* reading) {
    return reading->point.repetitions.front().total.metrics.contains("peak_bits_per_second");
  };
  std::set<const Run*> with_peak;
  for (const Reading* reading : group) {
    if (has_peak(reading)) with_peak.insert(reading->run);
  }
  Group servers;
  std::ranges::copy_if(group, std::back_inserter(servers), [&](const Reading* reading) {
    return is_server(*reading->run) || (with_peak.contains(reading->run) && !has_peak(reading));
  });
  return servers;
}

void mark_servers(const Group& group) {
  const Group servers = servers_in(group);
  if (servers.size() == group.size()) return;
  for (Reading* server : servers) add_axis(server->point, "end", std::string("server"));
}

std::optional<Value> setting_of(const Reading& reading, const std::string& name) {
  if (name == "device") {
    // A slash would read as the start of another axis.
    std::string device = reading.run->field("device");
    std::ranges::replace(device, '/', '_');
    return device.empty() ? std::nullopt : std::optional<Value>(device);
  }
  const Value* value = reading.point.params.find(name);
  if (value == nullptr || reading.point.axes.find(name) != nullptr) return std::nullopt;
  return *value;
}

// All rows of a run get the axis, so that its sweep stays one series.
void mark_differing(const std::string& setting, std::vector<Reading>& readings) {
  std::set<const Run*> marked;
  for (const auto& [name, group] : by_name(readings)) {
    std::set<Value> values;
    for (const Reading* reading : group) {
      if (const auto value = setting_of(*reading, setting)) values.insert(*value);
    }
    if (values.size() < 2) continue;
    for (const Reading* reading : group) marked.insert(reading->run);
  }
  for (Reading& reading : readings) {
    const auto value = setting_of(reading, setting);
    if (value && marked.contains(reading.run)) add_axis(reading.point, setting, *value);
  }
}

// The rows of a sweep get one number, even where the sweep before it died half-way.
void number_repeats(std::vector<Reading>& readings) {
  std::map<std::string, int64_t> taken;
  for (auto first = readings.begin(); first != readings.end();) {
    const auto last = std::find_if(first, readings.end(),
                                   [&](const Reading& reading) { return reading.run != first->run; });
    int64_t earlier = 0;
    for (auto reading = first; reading != last; ++reading)
      earlier = std::max(earlier, taken[reading->point.name]);
    for (; first != last; ++first) {
      int64_t& number = taken[first->point.name];
      number = std::max(number, earlier) + 1;
      if (number > 1) add_axis(first->point, "run", number);
    }
  }
}

}  // namespace

void compose_name(PointResult& point) {
  std::ranges::stable_sort(point.axes.items, {}, [](const auto& item) {
    const bool is_key = item.first == "op" || item.first == "transport" || item.first == "size";
    return is_key ? std::string() : item.first;
  });
  point.name = point.benchmark;
  for (const auto& [axis, value] : point.axes.items)
    point.name += fmt::format("/{}:{}", axis, to_text(value));
}

// Only an end that sends has a TX depth. Where both send, only the server's greeting tells them apart.
bool is_server(const Run& run) {
  if (run.banners != 1 || !run.fields.contains("mtu")) return false;
  if (!run.fields.contains("txdepth")) return true;
  return run.awaited_client && (run.has("bidirectional") || (run.test && run.test->kind == "latency"));
}

bool share_connection(const Run& one, const Run& other) {
  return std::ranges::any_of(one.psns, [&](const std::string& psn) { return other.psns.contains(psn); });
}

void join_intervals(std::vector<Reading>& readings) {
  // One end prints them with no rule between, and without the figures that need every sample.
  const auto is_interval = [](const Reading& reading) {
    const Run& run = *reading.run;
    const Metrics& metrics = reading.point.repetitions.front().total.metrics;
    const bool has_one_printer =
        run.banners == 1 || (run.banners == 2 && run.test && !run.test->op.starts_with("send"));
    return !run.overlaps && (run.fields.contains("endless") || has_one_printer) &&
           !metrics.contains("peak_bits_per_second") && !metrics.contains("latency_min_ns");
  };
  std::vector<Reading> joined;
  for (Reading& reading : readings) {
    Reading* last = joined.empty() ? nullptr : &joined.back();
    if (last != nullptr && last->run == reading.run && last->row->block == reading.row->block &&
        last->point.axes.items == reading.point.axes.items && is_interval(*last) && is_interval(reading)) {
      last->point.repetitions.push_back(reading.point.repetitions.front());
    } else {
      joined.push_back(std::move(reading));
    }
  }
  readings = std::move(joined);
}

size_t drop_copies(std::vector<Reading>& readings) {
  for (auto& [name, group] : by_name(readings)) {
    std::ranges::stable_partition(group, [](const Reading* reading) { return !is_server(*reading->run); });
    std::map<std::pair<uint64_t, Metrics>, Group> originals;
    for (Reading* reading : group) {
      const Tally& tally = reading->point.repetitions.front().total;
      Group& alike = originals[{tally.operations, tally.metrics}];
      if (std::ranges::any_of(alike, [&](const Reading* other) { return is_copy(*reading, *other); }))
        reading->row = nullptr;
      else
        alike.push_back(reading);
    }
  }
  return std::erase_if(readings, [](const Reading& reading) { return reading.row == nullptr; });
}

void name_points(std::vector<Reading>& readings) {
  for (const auto& [name, group] : by_name(readings)) mark_servers(group);
  for (const char* setting : {"device", "inline", "mtu", "read_depth", "gpu", "gpu_bus", "relaxed_ordering",
                              "post_api", "rdma_cm", "rx_depth"})
    mark_differing(setting, readings);
  number_repeats(readings);
}

}  // namespace rdmabench::perftest
