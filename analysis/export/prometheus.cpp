#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cctype>
#include <ctime>
#include <map>

#include "analysis/export/export.hpp"
#include "analysis/export/origin.hpp"
#include "analysis/export/words.hpp"
#include "common/text.hpp"

namespace rdmabench {
namespace {

using Labels = std::map<std::string, std::string>;

std::string snake_case(const std::string& text) {
  std::string name = lower_case(text);
  for (char& letter : name) {
    if (std::isalnum(static_cast<unsigned char>(letter)) == 0) letter = '_';
  }
  return name;
}

// An empty label is the same as none.
std::string label_text(const Labels& labels) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : labels) {
    if (value.empty()) continue;
    std::string escaped;
    for (const char letter : clean_text(value, "\n")) {
      if (letter == '"' || letter == '\\' || letter == '\n') escaped += '\\';
      escaped += letter == '\n' ? 'n' : letter;
    }
    pairs.push_back(fmt::format("{}=\"{}\"", name, escaped));
  }
  return pairs.empty() ? "" : fmt::format("{{{}}}", fmt::join(pairs, ","));
}

// The format wants a metric's samples together, and no series twice.
class Gauges {
 public:
  void add(const std::string& name, const std::string& help, const std::string& labels, double value) {
    Family& family = families_.try_emplace("rdmabench_" + name, Family{help}).first->second;
    if (family.series.insert(labels).second)
      family.lines += fmt::format("rdmabench_{}{} {}\n", name, labels, value);
  }

  std::string text() const {
    std::string text;
    for (const auto& [name, family] : families_)
      text += fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n{2}", name, family.help, family.lines);
    return text;
  }

 private:
  struct Family {
    std::string help;
    std::set<std::string> series;
    std::string lines;
  };

  std::map<std::string, Family> families_;
};

struct InBaseUnits {
  std::string name;
  double divisor = 1;
};

// Prometheus has seconds and bytes where we have ns and bits, and keeps some endings for other types.
InBaseUnits in_base_units(const std::string& metric) {
  InBaseUnits converted;
  std::vector<std::string> words = split(snake_case(metric), '_');
  for (std::string& word : words) {
    if (word != "ns" && word != "bits") continue;
    converted.divisor *= word == "ns" ? 1e9 : 8;
    word = word == "ns" ? "seconds" : "bytes";
  }
  if (std::set<std::string>{"count", "sum", "total", "bucket"}.contains(words.back()))
    words.emplace_back("value");
  converted.name = fmt::format("{}", fmt::join(words, "_"));
  return converted;
}

Labels point_labels(Labels labels, const PointResult& point, const std::vector<HostInfo>& hosts) {
  static const std::set<std::string> reserved = {"file",     "label", "status",  "job",
                                                 "instance", "le",    "quantile"};
  labels["point"] = point.name;
  labels["benchmark"] = point.benchmark;
  labels["device_kind"] = listed(origin_of(point, hosts).kinds);
  labels["path"] = point.path.value_or("");
  labels["latency_kind"] = point.latency_kind.value_or("");
  for (const auto& [axis, value] : point.axes.items) {
    const std::string name = snake_case(axis);
    const bool is_free = std::isalpha(static_cast<unsigned char>(name[0])) != 0 && !labels.contains(name) &&
                         !reserved.contains(name);
    labels[is_free ? name : "axis_" + name] = to_text(value);
  }
  return labels;
}

void add_point(Gauges& gauges, Labels labels, const PointResult& point) {
  const std::string series = label_text(labels);
  for (const Status status : {Status::ok, Status::skipped, Status::failed}) {
    labels["status"] = status_name(status);
    gauges.add("point_status", "1 for the status that the point has.", label_text(labels),
               point.status == status ? 1 : 0);
  }
  if (point.status != Status::ok) return;
  for (const auto& [metric, estimate] : point.estimates()) {
    if (!estimate) continue;
    const auto [name, divisor] = in_base_units(metric);
    gauges.add(name, fmt::format("The point's {}, in base units.", snake_case(metric)), series,
               estimate->value / divisor);
    for (const auto& [end, bound] : {std::pair{"low", estimate->low}, std::pair{"high", estimate->high}}) {
      if (!bound) continue;
      gauges.add(fmt::format("{}_{}", name, end),
                 fmt::format("The {} end of the 95% interval of rdmabench_{}.", end, name), series,
                 *bound / divisor);
    }
  }
}

void add_heading(Gauges& gauges, const Labels& labels, const Result& result) {
  gauges.add("result_complete", "1 if every planned point has an outcome.", label_text(labels),
             result.complete ? 1 : 0);
  std::tm start{};
  if (strptime(result.started_at.c_str(), "%Y-%m-%dT%H:%M:%SZ", &start) != nullptr) {
    gauges.add("result_start_time_seconds", "When the run began, since 1970.", label_text(labels),
               static_cast<double>(timegm(&start)));
  }
  for (const HostInfo& host : result.hosts) {
    for (const DeviceInfo& device : host.devices) {
      Labels described = labels;
      described.insert({{"rank", std::to_string(host.rank)},
                        {"host", host.hostname},
                        {"device", device.name},
                        {"device_kind", device.kind},
                        {"driver", device.driver.value_or("")},
                        {"firmware", device.firmware.value_or("")}});
      gauges.add("device_info", "A device that took part.", label_text(described), 1);
    }
  }
}

}  // namespace

std::string export_prometheus(std::span<const ExportedFile> files) {
  Gauges gauges;
  for (const auto& [name, result] : files) {
    // A nightly job's file has a new name each night, which must not start new series.
    const Labels labels = {{"file", files.size() > 1 ? name : ""}, {"label", result.label.value_or("")}};
    add_heading(gauges, labels, result);
    for (const PointResult& point : result.points)
      add_point(gauges, point_labels(labels, point, result.hosts), point);
  }
  return gauges.text();
}

}  // namespace rdmabench
