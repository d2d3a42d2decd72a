#include "tools/export/export.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/text.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/exchange_flags.hpp"
#include "tools/export/redacted_files.hpp"

namespace rdmabench {
namespace {

enum class ExportFormat { csv, google_benchmark, prometheus, result, folder };

struct ExportRequest {
  std::vector<std::string> results;
  std::string output;
  std::optional<ExportFormat> format;
  ExportRows rows = ExportRows::points;
  std::optional<std::string> name;
  bool redacts = false;
};

ExportFormat export_format_named(const std::string& name) {
  if (name == "csv") return ExportFormat::csv;
  if (name == "google-benchmark") return ExportFormat::google_benchmark;
  if (name == "prometheus") return ExportFormat::prometheus;
  throw UsageError(fmt::format("'{}' is not a format; use csv, google-benchmark or prometheus", name));
}

ExportFormat export_format_for(const std::string& output) {
  if (lower_case(output).ends_with(".json")) return ExportFormat::google_benchmark;
  return lower_case(output).ends_with(".prom") ? ExportFormat::prometheus : ExportFormat::csv;
}

// Without --format, a redacted result stays a result unless the output's name asks for something else.
ExportFormat redacted_format_for(const std::string& output) {
  std::error_code ignored;
  if (output.ends_with('/') || std::filesystem::is_directory(output, ignored)) return ExportFormat::folder;
  const bool is_table = lower_case(output).ends_with(".csv") || lower_case(output).ends_with(".prom");
  return is_table ? export_format_for(output) : ExportFormat::result;
}

ExportRows export_rows_named(const std::string& name) {
  if (name == "point") return ExportRows::points;
  if (name == "repetition") return ExportRows::repetitions;
  if (name == "flow") return ExportRows::flows;
  if (name == "node") return ExportRows::nodes;
  if (name == "suspect") return ExportRows::suspects;
  throw UsageError(fmt::format("'{}' is not allowed; use point, repetition, flow, node or suspect", name));
}

void check_against_format(const ExportRequest& request) {
  const bool is_prometheus = request.format == ExportFormat::prometheus;
  if (request.format == ExportFormat::result && request.results.size() > 1)
    throw UsageError("several results cannot go into one; give -o a folder, as in: -o redacted/");
  if ((request.format == ExportFormat::result || request.format == ExportFormat::folder) &&
      request.rows != ExportRows::points)
    throw UsageError("--per does not apply to a redacted result; leave it out, or give --format csv");
  if (request.format != ExportFormat::csv &&
      (request.rows == ExportRows::repetitions || request.rows == ExportRows::suspects)) {
    throw UsageError(
        "--per repetition and --per suspect apply only to CSV; leave it out, or give --format csv");
  }
  if (is_prometheus && request.rows != ExportRows::points)
    throw UsageError("Prometheus text always has the flows and a scan's nodes; leave out --per");
  if (request.name && !is_prometheus)
    throw UsageError("--name applies only to Prometheus text; leave it out, or give --format prometheus");
  if (request.name && trim(*request.name).empty())
    throw UsageError("--name is empty; give a word that no other export on this host has, or leave it out");
}

std::optional<ExportRequest> parse_export_flags(const Arguments& arguments) {
  ExportRequest request;
  Flags flags("export", "Converts results to CSV, Google Benchmark JSON or Prometheus text, or redacts them.",
              "Examples: rdmabench export result.json -o result.csv\n"
              "          rdmabench export --redact result.json -o public.json\n"
              "          rdmabench export --redact before.json after.json run.log -o public/");
  flags.positional("RESULT", "result files; - is standard input", request.results);
  flags.value("--format", "FORMAT",
              "csv, google-benchmark or prometheus (default: google-benchmark for an output named .json, "
              "prometheus for .prom, and otherwise csv)",
              [&](const std::string& text) { request.format = export_format_named(text); });
  flags.value("--per", "ROW", "write one row per point (the default), repetition, flow, node or suspect",
              [&](const std::string& text) { request.rows = export_rows_named(text); });
  flags.value("--name", "NAME",
              "the label 'export' of every Prometheus series (default: the output's name without .prom)",
              [&](const std::string& text) { request.name = text; });
  flags.toggle(
      "--redact",
      "replace host names, user names, addresses and folders with stand-ins; the output is then a result "
      "file, unless you give --format or name it .csv or .prom; a folder gets a redacted "
      "copy of each file, which may also be a comparison or a log",
      request.redacts);
  flags.value("-o,--output", "FILE", "the file to write (default: standard output)",
              [&](const std::string& text) { request.output = text == "-" ? "" : text; });
  if (!flags.parse(arguments)) return std::nullopt;
  if (request.results.empty())
    throw UsageError("name the results, as in: rdmabench export result.json -o result.csv");
  if (!request.format)
    request.format =
        request.redacts ? redacted_format_for(request.output) : export_format_for(request.output);
  check_against_format(request);
  return request;
}

void refuse_repeated_files(const std::vector<std::string>& paths) {
  std::set<std::string> seen;
  for (const std::string& path : paths) {
    if (!seen.insert(path).second) throw UsageError(fmt::format("'{}' is given twice; name it once", path));
  }
}

void note_if_partial(const ExportedFile& file) {
  const Result& result = file.result;
  if (!result.complete)
    print_notice(
        fmt::format("'{}' is a partial result{}", file.name, result.stopped ? ": " + *result.stopped : ""));
}

// No two files in a collector's folder have one name. What follows ".prom" belongs to a temporary file that
// is about to be renamed. Any other name may be random, and gives nothing.
std::string name_in_collectors_folder(const std::string& output) {
  std::error_code ignored;
  const bool is_stdout = output.empty() || output == "/dev/stdout";
  const std::string name =
      (is_stdout ? std::filesystem::read_symlink("/proc/self/fd/1", ignored) : std::filesystem::path(output))
          .filename();
  const size_t ending = name.rfind(".prom");
  return ending == std::string::npos ? "" : name.substr(0, ending);
}

std::string name_of_export(const ExportRequest& request) {
  if (request.name) return *request.name;
  std::string name = name_in_collectors_folder(request.output);
  if (name.empty()) {
    print_notice(
        "the output is no NAME.prom, so only the suite, device and label keep these series apart from "
        "another file's; give --name if that is not enough");
  }
  return name;
}

// Says what rows of that kind cannot show.
void check_rows(const ExportRequest& request, const ExportedFile& file) {
  const bool needs_scan = request.rows == ExportRows::nodes || request.rows == ExportRows::suspects;
  if (needs_scan && !file.scan) {
    throw UsageError(fmt::format(
        "'{}' is not a result of 'run fleet' or 'run node', so it has no nodes or suspects; use --per flow",
        file.name));
  }
  const auto failed = std::ranges::count(file.result.points, Status::failed, &PointResult::status);
  if (request.format == ExportFormat::google_benchmark && failed > 0)
    print_notice(
        fmt::format("the format has no place for failed points, of which '{}' has {}", file.name, failed));
  if (file.scan && file.scan->verdict != "good" && request.rows != ExportRows::nodes) {
    print_notice(fmt::format("the verdict of the scan '{}' is {}; --per node gives each node's status as CSV",
                             file.name, file.scan->verdict));
  }
}

std::string exported_text(const ExportRequest& request, const std::vector<ExportedFile>& files) {
  std::ranges::for_each(files, note_if_partial);
  if (request.format == ExportFormat::prometheus) return export_prometheus(files, name_of_export(request));
  for (const ExportedFile& file : files) check_rows(request, file);
  return request.format == ExportFormat::csv ? export_csv(files, request.rows)
                                             : export_google_benchmark(files, request.rows);
}

std::string plain_export(const ExportRequest& request) {
  std::vector<ExportedFile> files;
  files.reserve(request.results.size());
  for (const std::string& path : request.results) files.push_back(read_exported_file(path, input_path(path)));
  return exported_text(request, files);
}

std::string redacted_export(const ExportRequest& request) {
  RedactedResults results;
  for (const std::string& path : request.results) results.add(path, input_path(path));
  if (request.format == ExportFormat::result) return results.result_text();
  const std::string text = exported_text(request, results.for_export());
  return request.format == ExportFormat::google_benchmark ? results.without_this_host(text) : text;
}

// A collector reads the file at any moment and a job rewrites it for years, so it gets neither a gap nor a
// heap of backups.
bool holds_our_gauges(const std::string& path) {
  std::string line;
  return !is_stream(path) && std::getline(std::ifstream(path), line) && line.starts_with("# HELP rdmabench_");
}

}  // namespace

int export_command(const Arguments& arguments) {
  const auto request = parse_export_flags(arguments);
  if (!request) return exit_ok;
  const std::string& output = request->output;
  refuse_repeated_files(request->results);
  if (request->format == ExportFormat::folder) {
    for (const std::string& copy : redact_into(output, request->results, print_notice))
      write_to_stdout(copy + '\n');
    return exit_ok;
  }
  if (!output.empty()) check_output_beside(output, request->results);
  const std::string text = request->redacts ? redacted_export(*request) : plain_export(*request);
  if (output.empty())
    write_to_stdout(text);
  else if (request->format == ExportFormat::prometheus && holds_our_gauges(output))
    replace_file(resolve_links(output), [&](OutputFile& file) { file.write(text); });
  else
    write_keeping_backup(output, text, print_notice);
  return exit_ok;
}

}  // namespace rdmabench
