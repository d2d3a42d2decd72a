#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <ctime>
#include <map>

#include "common/json.hpp"
#include "common/metrics.hpp"
#include "common/text.hpp"
#include "tools/export/export.hpp"
#include "tools/export/origin.hpp"
#include "tools/export/words.hpp"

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

// The format wants a metric's samples together, and no series twice. A gauge's help must never be reworded:
// node_exporter drops the gauge from a file whose help differs from that in another, such as last week's.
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

// Prometheus has seconds and bytes where we have ns and bits. A later release's metric stays as it is.
InBaseUnits in_base_units(const std::string& name) {
  const Metric* metric = find_metric(name);
  if (metric == nullptr) return {snake_case(name)};
  const bool has_ns = metric->unit == MetricUnit::ns || metric->unit == MetricUnit::ns_per_byte;
  return {metric->prometheus, has_ns ? 1e9 : metric->unit == MetricUnit::bits_per_second ? 8 : 1};
}

// The owner is "flow" or "node". It starts the gauge's name, so that no sum mixes these with the points'.
void add_figure_of(Gauges& gauges, const std::string& owner, const std::string& metric,
                   const std::string& series, double value) {
  const auto [name, divisor] = in_base_units(metric);
  gauges.add(owner + '_' + name, fmt::format("One {}'s {}, in base units.", owner, snake_case(metric)),
             series, value / divisor);
}

// Every state has a series, so that none comes or goes when the state changes.
void add_states(Gauges& gauges, const std::string& name, const std::string& help, Labels labels,
                const char* label, std::span<const char* const> states, const std::string& present) {
  for (const char* state : states) {
    labels[label] = state;
    gauges.add(name, help, label_text(labels), present == state ? 1 : 0);
  }
}

Labels with_labels(Labels labels, const Labels& more) {
  for (const auto& [name, value] : more) labels[name] = value;
  return labels;
}

std::string suite_name_of(const Result& result) {
  if (const auto suite = result.sections.find("suite"); suite != result.sections.end()) {
    const Json name = parse_json(suite->second).value("name", Json());
    if (name.is_string()) return name;
  }
  return result.sections.contains("imported") ? "import" : result.sections.contains("copy") ? "copy" : "";
}

// Nothing here may change from one night to the next, as a result's file name, launch and peers do.
Labels result_labels(const ExportedFile& file, const std::string& name) {
  std::set<std::string> devices;
  // Any host may lead a scan, whose figures are no more that host's than another's.
  if (!file.scan && !file.result.hosts.empty()) {
    for (const DeviceInfo& device : file.result.hosts.front().devices)
      devices.insert(device.port > 1 ? fmt::format("{}/{}", device.name, device.port) : device.name);
  }
  const std::string suite = suite_name_of(file.result);
  const std::string device = listed(devices);
  return {{"export", !name.empty()    ? name
                     : device.empty() ? suite
                                      : suite + '@' + device},
          {"suite", suite},
          {"device", device},
          {"label", file.result.label.value_or("")}};
}

Labels point_labels(Labels labels, const PointResult& point, const std::vector<HostInfo>& hosts) {
  static const std::set<std::string> reserved = {"status",   "flow", "role",    "job",
                                                 "instance", "le",   "quantile"};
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

void add_point(Gauges& gauges, const Labels& labels, const PointResult& point) {
  const std::string series = label_text(labels);
  add_states(gauges, "point_status", "1 for the status that the point has.", labels, "status",
             std::array{"ok", "skipped", "failed"}, status_name(point.status));
  if (point.status != Status::ok) return;
  for (size_t index = 0; const Value* requests = point.params.find(name_of_class(index)); ++index) {
    gauges.add(
        "class_info", "1 for each class of a mix, with the requests that it stands for.",
        label_text(with_labels(labels, {{"class", name_of_class(index)}, {"requests", to_text(*requests)}})),
        1);
  }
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

void add_flows(Gauges& gauges, Labels labels, const ExportedFile& file, const PointResult& point) {
  for (size_t index = 0; index < point.flows.size(); ++index) {
    const Flow& flow = point.flows[index];
    labels["flow"] = std::to_string(index + 1);
    labels["role"] = flow.role.value_or("");
    labels["latency_kind"] = latency_kind_of(point, flow).value_or("");
    for (const auto& [side, end] : {std::pair{"from", &flow.from}, std::pair{"to", &flow.to}}) {
      labels[fmt::format("{}_rank", side)] = std::to_string(end->rank);
      labels[fmt::format("{}_host", side)] = end->host;
      labels[fmt::format("{}_device", side)] = end->device;
      labels[fmt::format("{}_port", side)] = std::to_string(end->port);
    }
    const std::string series = label_text(labels);
    for (const auto& [metric, estimate] : file.figures_of_flow(point, index)) {
      if (estimate) add_figure_of(gauges, "flow", metric, series, estimate->value);
    }
  }
}

void add_node(Gauges& gauges, Labels labels, const ScannedNode& node, const std::vector<HostInfo>& hosts) {
  const FlowEnd end{node.rank, node.host, node.device};
  // A launcher may give a node another rank each night, so the rank names only a suspect without a port.
  labels = with_labels(labels, {{"node", node.name},
                                {"kind", node.kind},
                                {"host", node.host},
                                {"device", node.device},
                                {"device_kind", listed(origin_of(Flow{end, end}, hosts).kinds)},
                                {"rank", node.name.empty() ? std::to_string(node.rank) : ""}});
  add_states(gauges, "node_status", "1 for the status that a scan gave the node.", labels, "status",
             node_statuses, node.status);
  if (node.is_suspect()) {
    gauges.add("suspect_info", "A suspect of a scan, with the kinds of evidence against it.",
               label_text(with_labels(labels, {{"evidence", listed(node.evidence)}})), 1);
  }
  for (const NodeValue& figure : node.figures) {
    labels["quantity"] = figure.quantity;
    if (figure.value) add_figure_of(gauges, "node", figure.metric, label_text(labels), *figure.value);
  }
}

void add_scan(Gauges& gauges, const Labels& labels, const ScanSummary& scan,
              const std::vector<HostInfo>& hosts) {
  add_states(gauges, "scan_verdict", "1 for the verdict of the scan.", labels, "verdict", scan_verdicts,
             scan.verdict);
  gauges.add("scan_suspects", "How many suspects the scan found.", label_text(labels),
             static_cast<double>(std::ranges::count_if(scan.nodes, &ScannedNode::is_suspect)));
  for (const ScannedNode& node : scan.nodes) add_node(gauges, labels, node, hosts);
  for (const std::string& rail : scan.bad_rails)
    gauges.add("bad_rail_info", "A rail that is bad as a whole.",
               label_text(with_labels(labels, {{"rail", rail}})), 1);
  for (const auto& [first, second] : scan.bad_paths) {
    gauges.add("bad_path_info", "A path that is bad between two good nodes.",
               label_text(with_labels(
                   labels, {{"first", std::min(first, second)}, {"second", std::max(first, second)}})),
               1);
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
      const Labels described = with_labels(labels, {{"rank", std::to_string(host.rank)},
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

std::string export_prometheus(std::span<const ExportedFile> files, const std::string& name) {
  Gauges gauges;
  for (const ExportedFile& file : files) {
    const Result& result = file.result;
    Labels labels = result_labels(file, name);
    // Each host checks itself, and one collector may hold the files of several.
    if (file.scan) labels["host"] = file.scan->host;
    labels["file"] = files.size() > 1 ? file.name : "";
    add_heading(gauges, labels, result);
    if (file.scan) add_scan(gauges, labels, *file.scan, result.hosts);
    for (const PointResult& point : result.points) {
      const Labels of_point = point_labels(labels, point, result.hosts);
      add_point(gauges, of_point, point);
      // A scan draws new pairs each time, which would be new series each night. Its nodes stand for them.
      if (!file.scan) add_flows(gauges, of_point, file, point);
    }
  }
  return gauges.text();
}

}  // namespace rdmabench
