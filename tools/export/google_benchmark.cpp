#include "tools/export/google_benchmark.hpp"

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <set>
#include <sstream>
#include <utility>

#include "common/error.hpp"
#include "common/json.hpp"
#include "tools/export/export.hpp"
#include "tools/export/origin.hpp"
#include "tools/export/words.hpp"
#include "tools/suspects/by_node.hpp"

// Only members that every release from 1.6 on has are used. Those that changed (error_occurred, skipped)
// describe failed rows, which are left out.

namespace rdmabench {
namespace {

using Run = benchmark::BenchmarkReporter::Run;
using Context = std::map<std::string, std::string>;

// The library escapes neither control characters nor bytes that are not UTF-8, so all text is cleaned.
std::string joined(const std::set<std::string>& words) {
  return clean_text(listed(words));
}

struct Sample {
  double seconds = 0;  // per operation
  benchmark::IterationCount iterations = 1;
  std::map<std::string, double> counters;
};

std::optional<double> finite_metric(const Tally& tally, const std::string& name) {
  const auto found = tally.metrics.find(name);
  if (found == tally.metrics.end() || !found->second || !std::isfinite(*found->second)) return std::nullopt;
  return found->second;
}

// perftest once printed no message rate.
std::optional<double> rate_of(const Tally& tally, const PointResult& point) {
  if (tally.metrics.contains("ops_per_second")) return finite_metric(tally, "ops_per_second");
  const auto bits = finite_metric(tally, "bits_per_second");
  const auto* size = std::get_if<int64_t>(point.params.find("size"));
  if (!bits || size == nullptr || *size <= 0) return std::nullopt;
  return *bits / 8 / static_cast<double>(*size);
}

// Nothing where no operation completed: the format has no way to say so.
std::optional<Sample> sample_of(const Tally& tally, const PointResult& point) {
  const auto rate = rate_of(tally, point);
  Sample sample{.iterations =
                    static_cast<benchmark::IterationCount>(std::max<uint64_t>(tally.operations, 1))};
  const bool is_background = point.flows.size() == 1 && point.flows[0].role == "background";
  const auto add_counters = [&](std::initializer_list<std::string_view> prefixes) {
    for (const auto& metric : tally.metrics) {
      const auto value = finite_metric(tally, metric.first);
      if (value && std::ranges::any_of(
                       prefixes, [&](std::string_view start) { return metric.first.starts_with(start); }))
        sample.counters[clean_text(metric.first)] = *value;
    }
  };
  add_counters({"class", "algorithm_", "bus_", "qp_count", "queue_memory_"});
  // With its queues full, a mix's latency is mostly the wait in them.
  const Value* loop = point.params.find("loop");
  const bool is_latency = point.latency_kind && (loop == nullptr || to_text(*loop) != "mix");
  if (is_latency || (point.benchmark == "latency" && !is_background) || !rate) {
    // perftest's -D gives only the mean.
    const auto ns =
        finite_metric(tally, tally.metrics.contains("latency_p50_ns") ? "latency_p50_ns" : "latency_mean_ns");
    if (!ns) return std::nullopt;
    sample.seconds = *ns / 1e9;
    // No items_per_second, which some readers would take in place of the time.
    add_counters({"latency_"});
    return sample;
  }
  if (*rate <= 0) return std::nullopt;
  sample.seconds = 1 / *rate;
  if (point.latency_kind) add_counters({"latency_"});
  sample.counters["items_per_second"] = *rate;
  if (const auto bits = finite_metric(tally, "bits_per_second"))
    sample.counters["bytes_per_second"] = *bits / 8;
  return sample;
}

Sample aggregate(const std::vector<Sample>& samples, double (*statistic)(std::span<const double>)) {
  std::vector<double> seconds;
  std::map<std::string, std::vector<double>> counters;
  for (const Sample& sample : samples) {
    seconds.push_back(sample.seconds);
    for (const auto& [name, value] : sample.counters) counters[name].push_back(value);
  }
  Sample summary{statistic(seconds), static_cast<benchmark::IterationCount>(samples.size())};
  for (const auto& [name, values] : counters) {
    if (values.size() == samples.size()) summary.counters[name] = statistic(values);
  }
  return summary;
}

Run with_sample(Run run, const Sample& sample) {
  run.iterations = sample.iterations;
  run.real_accumulated_time = sample.seconds * static_cast<double>(sample.iterations);
  run.cpu_accumulated_time = run.real_accumulated_time;
  for (const auto& [name, value] : sample.counters) run.counters[name] = value;
  return run;
}

// CSV has no context, so each row says when it is not hardware or not the wire.
std::string label_of(const PointResult& point, const std::vector<HostInfo>& hosts) {
  std::set<std::string> words = origin_of(point, hosts).kinds;
  words.erase("hardware");
  if (point.path == "loopback") words.insert("loopback");
  return joined(words);
}

void add_runs(std::vector<Run>& runs, const PointResult& point, const std::vector<HostInfo>& hosts,
              const std::string& name) {
  std::vector<Sample> samples;
  for (const Repetition& repetition : point.repetitions) {
    if (auto sample = sample_of(repetition.total, point)) samples.push_back(*sample);
  }
  Run run;
  run.run_name.function_name = clean_text(name);
  run.family_index = runs.empty() ? 0 : runs.back().family_index + 1;
  run.per_family_instance_index = 0;
  run.repetitions = static_cast<int64_t>(samples.size());
  run.repetition_index = 0;
  run.time_unit = benchmark::kNanosecond;
  run.report_label = label_of(point, hosts);
  run.statistics = nullptr;
  for (const Sample& sample : samples) {
    runs.push_back(with_sample(run, sample));
    ++run.repetition_index;
  }
  if (samples.size() < 2) return;
  run.run_type = Run::RT_Aggregate;
  run.repetition_index = Run::no_repetition_index;
  for (const auto& [title, statistic] :
       {std::pair{"mean", &mean}, std::pair{"median", &median}, std::pair{"stddev", &standard_deviation}}) {
    run.aggregate_name = title;
    runs.push_back(with_sample(run, aggregate(samples, statistic)));
  }
}

Context context_of(const Result& result) {
  Context context = {
      {"rdmabench_version", tool_version()},
      {"launch_id", clean_text(result.launch_id)},
      {"times", "real_time and cpu_time are both the time per operation, or for a latency its median"}};
  if (!result.started_at.empty()) context["started_at"] = clean_text(result.started_at);
  if (result.sections.contains("imported")) context["imported"] = "another tool measured this";
  if (result.label) context["label"] = clean_text(*result.label);
  if (result.stopped) context["stopped"] = clean_text(*result.stopped);
  std::set<std::string> kinds;
  for (const HostInfo& host : result.hosts) {
    std::set<std::string> devices;
    for (const DeviceInfo& device : host.devices) {
      // An imported result does not know the port, and seldom the kind.
      devices.insert((result.sections.contains("imported") ? device.name : describe_device(device)) +
                     (device.firmware ? " firmware " + *device.firmware : ""));
      kinds.insert(device.kind.empty() ? "unknown" : device.kind);
    }
    context[fmt::format("rank_{}_host", host.rank)] = clean_text(host.hostname);
    context[fmt::format("rank_{}_devices", host.rank)] = joined(devices);
  }
  std::set<std::string> paths;
  for (const PointResult& point : result.points) {
    if (point.status == Status::ok && point.path) paths.insert(*point.path);
  }
  context["device_kind"] = joined(kinds);
  context["path"] = joined(paths);
  return context;
}

// AddCustomContext() refuses a key that it has seen, so it cannot serve a second report. Our keys are added
// to what the reporter has written, at the end of its "context" object.
std::string with_custom_keys(std::string json_heading, const Context& custom) {
  std::string members;
  for (const auto& [key, value] : custom)
    members += fmt::format(",\n    {}: {}", nlohmann::json(key).dump(), nlohmann::json(value).dump());
  return json_heading.insert(json_heading.rfind("\n  },"), members);
}

std::unique_ptr<benchmark::BenchmarkReporter> make_reporter(const std::string& format) {
  if (format == "console")
    return std::make_unique<benchmark::ConsoleReporter>(benchmark::ConsoleReporter::OO_None);
  if (format == "json") return std::make_unique<benchmark::JSONReporter>();
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  // NOLINTNEXTLINE(modernize-make-unique): the deprecation warning would then come from inside <memory>
  if (format == "csv") return std::unique_ptr<benchmark::BenchmarkReporter>(new benchmark::CSVReporter);
#pragma GCC diagnostic pop
  throw UsageError(
      fmt::format("'{}' is not a Google Benchmark format; use console, json or csv", printable(format)));
}

// Debian's build of the library warns that it may affect timings, but it has timed nothing.
void copy_without_debug_warning(std::istream& from, std::ostream& to) {
  for (std::string line; std::getline(from, line);) {
    if (line.find("Library was built as DEBUG") == std::string::npos) to << line << '\n';
  }
}

void report_runs(const std::vector<Run>& runs, const Context& custom, const std::string& format,
                 std::ostream& out) {
  const auto reporter = make_reporter(format);
  benchmark::BenchmarkReporter::Context context;
  context.name_field_width = 10;
  for (const Run& run : runs) {
    context.name_field_width = std::max(context.name_field_width, run.benchmark_name().size());
  }
  std::ostringstream heading;
  std::stringstream context_in_words;
  reporter->SetOutputStream(&heading);
  reporter->SetErrorStream(&context_in_words);
  reporter->ReportContext(context);
  if (format == "json") out << with_custom_keys(heading.str(), custom);
  if (format == "console") {
    copy_without_debug_warning(context_in_words, out);
    for (const auto& [key, value] : custom) out << key << ": " << value << '\n';
  }
  reporter->SetOutputStream(&out);
  // All in one call: the CSV reporter takes its columns from the first, and aborts on a new counter later.
  reporter->ReportRuns(runs);
  reporter->Finalize();
  out.flush();
}

PointResult flow_as_point(const PointResult& point, size_t index) {
  const Flow& flow = point.flows[index];
  PointResult own{.name = fmt::format("{}/{}:{}/from:{}/to:{}", point.name, flow.role.value_or("flow"),
                                      index + 1, flow.from.rank, flow.to.rank),
                  .benchmark = point.benchmark,
                  .params = point.params,
                  .status = point.status,
                  .path = point.path,
                  .latency_kind = latency_kind_of(point, flow),
                  .flows = {flow}};
  for (const Repetition& repetition : point.repetitions) {
    if (index < repetition.flows.size()) own.repetitions.push_back({repetition.flows[index]});
  }
  return own;
}

// The format knows only points, so each flow or node becomes one.
std::vector<PointResult> points_for(const Result& result, ExportRows rows) {
  if (rows == ExportRows::nodes) {
    Result scan = result;
    fleet::regroup_by_node({&scan});
    return std::move(scan.points);
  }
  std::vector<PointResult> points;
  for (const PointResult& point : result.points) {
    if (rows != ExportRows::flows || point.flows.empty()) {
      points.push_back(point);
      continue;
    }
    for (size_t flow = 0; flow < point.flows.size(); ++flow) points.push_back(flow_as_point(point, flow));
  }
  return points;
}

Context context_of(const ExportedFile& file) {
  Context context = context_of(file.result);
  context["file"] = clean_text(file.name);
  if (!file.scan) return context;
  std::set<std::string> suspects;
  for (const ScannedNode& node : file.scan->nodes) {
    if (node.is_suspect())
      suspects.insert(node.name.empty() ? fmt::format("{}@{}", node.host, node.rank) : node.name);
  }
  context["scan_verdict"] = clean_text(file.scan->verdict);
  context["scan_suspects"] = joined(suspects);
  return context;
}

}  // namespace

void write_google_benchmark(const Result& result, const std::string& format, std::ostream& out) {
  std::vector<Run> runs;
  for (const PointResult& point : result.points) {
    if (point.status == Status::ok) add_runs(runs, point, result.hosts, point.name);
  }
  report_runs(runs, context_of(result), format, out);
}

std::string export_google_benchmark(std::span<const ExportedFile> files, ExportRows rows) {
  std::vector<std::vector<PointResult>> points;
  std::map<std::string, int> takers;
  for (const ExportedFile& file : files) {
    for (const PointResult& point : points.emplace_back(points_for(file.result, rows))) ++takers[point.name];
  }
  std::vector<Run> runs;
  Context context = {
      {"note", "date, host_name, the CPUs and the load are those of the export, not of the run"}};
  for (size_t index = 0; index < files.size(); ++index) {
    const ExportedFile& file = files[index];
    const std::string prefix = files.size() > 1 ? fmt::format("result_{}_", index + 1) : "";
    for (const auto& [key, value] : context_of(file)) {
      if (!value.empty()) context[prefix + key] = value;
    }
    for (const PointResult& point : points[index]) {
      if (point.status != Status::ok) continue;
      add_runs(runs, point, file.result.hosts,
               takers[point.name] > 1 ? point.name + "/file:" + file.name : point.name);
    }
  }
  std::ostringstream text;
  report_runs(runs, context, "json", text);
  return text.str();
}

}  // namespace rdmabench
