#include "common/result_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "common/error.hpp"
#include "common/json.hpp"
#include "common/text.hpp"
#include "common/user_file.hpp"

namespace rdmabench {
namespace {

struct Damage : std::runtime_error {
  using std::runtime_error::runtime_error;
};

void check_result_format(const Json& json, const std::string& path) {
  if (!json.contains("format") || json["format"] != "rdmabench-result") {
    throw UsageError(fmt::format(
        "'{}' is not an rdmabench result; give a file written by 'run -o', or 'import' a perftest log first",
        path));
  }
  const Json& version = json.at("format_version");
  if (version.is_number() && version > result_format_version) {
    throw UsageError(
        fmt::format("'{}' has format version {}, and this rdmabench reads up to {}; use a newer one", path,
                    dump(version), result_format_version));
  }
  if (version != result_format_version) throw Damage("'format_version' is not a version");
}

// The conversions would take anything but an object for one without members.
const Json::array_t& objects_in(const Json& json, const char* key) {
  static const Json::array_t none;
  if (!json.contains(key)) return none;
  if (!json[key].is_array() ||
      !std::ranges::all_of(json[key], [](const Json& item) { return item.is_object(); }))
    throw Damage(fmt::format("'{}' is not a list of objects", key));
  return json[key].get_ref<const Json::array_t&>();
}

// The conversions would wrap a negative count round to a huge one.
void check_amounts(const Json& json, const std::string& key) {
  constexpr double beyond_64_bits = 0x1p64;
  if (json.is_number() && (json.get<double>() < 0 || (json.is_number_float() && json >= beyond_64_bits)))
    throw Damage(fmt::format("'{}' cannot be {}", key, dump(json)));
  if (!json.is_structured()) return;
  for (auto member = json.begin(); member != json.end(); ++member)
    check_amounts(*member, json.is_object() ? member.key() : key);
}

// The schema lets a histogram lack its extremes; the repetitions' own figures then have to do.
void read_histogram(const Json& json, PointResult& point) {
  if (!json.is_object()) throw Damage("'histogram' is not an object");
  if (!json.contains("min_ns") || !json.contains("max_ns") || !json.contains("sum_ns")) return;
  const auto histogram = json.get<Histogram>();
  uint64_t samples = 0;
  for (const auto& bucket : histogram.buckets) samples += bucket.second;
  if (samples != histogram.count || (samples > 0 && histogram.min > histogram.max))
    throw Damage("the histogram does not add up");
  // It is no one flow's unless there is only one, so it goes after theirs.
  if (point.flows.size() > 1) point.latencies.resize(point.flows.size());
  point.latencies.push_back(histogram);
}

PointResult stored_point(const Json& json) {
  for (const char* key : {"flows", "repetitions", "placement", "counters", "intervals", "set_aside"})
    objects_in(json, key);
  for (const char* key :
       {"repetitions", "metrics", "histogram", "counters", "overhead", "intervals", "set_aside"}) {
    if (json.contains(key)) check_amounts(json[key], key);
  }
  for (const char* key : {"axes", "params"}) {
    if (json.contains(key) && !json[key].is_object()) throw Damage(fmt::format("'{}' is not an object", key));
  }
  auto value = json.get<PointResult>();
  if (value.name.empty()) throw Damage("it has no name");
  if (Json(value.status) != json.at("status"))
    throw Damage(fmt::format("the status {:.40} is none of ok, skipped and failed", dump(json["status"])));
  RDMABENCH_READ_MEMBERS(repetitions, placement, counters, overhead, warnings, intervals, worst_interval,
                         set_aside)
  if (json.contains("histogram")) read_histogram(json["histogram"], value);
  if (value.status != Status::ok) return value;
  if (value.repetitions.empty()) throw Damage("it is ok, but has no repetitions");
  if (std::ranges::any_of(value.repetitions, [](const Repetition& one) { return one.total.metrics.empty(); }))
    throw Damage("a repetition has no metrics");
  return value;
}

void read_heading(const Json& json, Result& result) {
  const Json::array_t& hosts = objects_in(json, "hosts");
  for (const Json& host : hosts) objects_in(host, "devices");
  json.get_to(result);
  for (size_t rank = 0; rank < hosts.size(); ++rank) {
    if (!hosts[rank].contains("rank")) result.hosts[rank].rank = static_cast<int>(rank);
  }
  if (!json.contains("points")) throw Damage("it has no 'points'");
}

}  // namespace

Result read_result(const std::string& path) {
  Json json;
  return read_result(path, json);
}

Result read_result(const std::string& path, Json& json) {
  const std::string text = read_user_text(path);
  if (text.starts_with("{\"run\":"))
    throw UsageError(fmt::format("'{}' is a journal; 'rdmabench recover' makes a result of it", path));
  json = parse_user_json(text, path, "a result; 'rdmabench import' makes one of a perftest log");
  return result_of(json, path);
}

Result result_of(const Json& json, const std::string& path) {
  Result result;
  std::string place = "its heading";
  const auto damaged = [&](std::string_view cause) {
    return UsageError(
        printable(fmt::format("'{}' is damaged in {}: {}; use an unchanged copy", path, place, cause)));
  };
  try {
    check_result_format(json, path);
    read_heading(json, result);
    std::unordered_set<std::string> names;
    for (const Json& point : objects_in(json, "points")) {
      place = fmt::format("point {}", result.points.size() + 1);
      if (point.contains("name") && point["name"].is_string())
        place += fmt::format(" ({:.200})", point["name"].get<std::string>());
      result.points.push_back(stored_point(point));
      if (!names.insert(result.points.back().name).second) throw Damage("an earlier point has the same name");
    }
  } catch (const Damage& damage) {
    throw damaged(damage.what());
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    throw damaged(what.substr(what.find("] ") + 2));
  }
  return result;
}

}  // namespace rdmabench
