#include "analysis/export/export.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "cli/commands.hpp"
#include "cli/exchange_flags.hpp"
#include "common/error.hpp"
#include "common/files.hpp"
#include "common/result_reader.hpp"
#include "common/text.hpp"

namespace rdmabench {
namespace {

enum class ExportFormat { csv, google_benchmark, prometheus };

struct ExportRequest {
  std::vector<std::string> results;
  std::string output;
  std::optional<ExportFormat> format;
  std::optional<CsvRows> rows;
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

CsvRows csv_rows_named(const std::string& name) {
  if (name == "point") return CsvRows::points;
  if (name == "repetition") return CsvRows::repetitions;
  throw UsageError(fmt::format("'{}' is not allowed; use point or repetition", name));
}

std::optional<ExportRequest> parse_export_flags(const Arguments& arguments) {
  ExportRequest request;
  Flags flags("export", "Writes result files as one CSV table, Google Benchmark report or Prometheus text.",
              "Example: rdmabench export result.json -o result.csv");
  flags.positional("RESULT", "files written by run or import; - is standard input", request.results);
  flags.value("--format", "FORMAT",
              "csv, google-benchmark or prometheus; default: by -o's ending (.json, .prom), else csv",
              [&](const std::string& text) { request.format = export_format_named(text); });
  flags.value("--per", "ROW", "a CSV row is a point (the default) or a repetition",
              [&](const std::string& text) { request.rows = csv_rows_named(text); });
  flags.value("-o,--output", "FILE", "default: standard output",
              [&](const std::string& text) { request.output = text == "-" ? "" : text; });
  if (!flags.parse(arguments)) return std::nullopt;
  if (request.results.empty())
    throw UsageError("name the results, as in: rdmabench export result.json -o result.csv");
  if (!request.format) request.format = export_format_for(request.output);
  if (request.rows && request.format != ExportFormat::csv)
    throw UsageError("--per applies only to CSV; leave it out, or give --format csv");
  return request;
}

std::vector<ExportedFile> read_for_export(const std::vector<std::string>& paths) {
  std::vector<ExportedFile> files;
  std::set<std::string> seen;
  for (const std::string& path : paths) {
    if (!seen.insert(path).second) throw UsageError(fmt::format("'{}' is given twice; name it once", path));
    const Result& result = files.emplace_back(ExportedFile{path, read_result(input_path(path))}).result;
    if (!result.complete)
      print_notice(
          fmt::format("'{}' is a partial result{}", path, result.stopped ? ": " + *result.stopped : ""));
  }
  return files;
}

std::string exported_text(const ExportRequest& request, const std::vector<ExportedFile>& files) {
  if (request.format == ExportFormat::csv) return export_csv(files, request.rows.value_or(CsvRows::points));
  if (request.format == ExportFormat::prometheus) return export_prometheus(files);
  for (const auto& [name, result] : files) {
    if (const auto failed = std::ranges::count(result.points, Status::failed, &PointResult::status))
      print_notice(
          fmt::format("the format has no place for failed points, of which '{}' has {}", name, failed));
  }
  return export_google_benchmark(files);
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
  if (!output.empty()) check_output_beside(output, request->results);
  const std::string text = exported_text(*request, read_for_export(request->results));
  if (output.empty())
    write_to_stdout(text);
  else if (request->format == ExportFormat::prometheus && holds_our_gauges(output))
    replace_file(resolve_links(output), [&](OutputFile& file) { file.write(text); });
  else
    write_keeping_backup(output, text, print_notice);
  return exit_ok;
}

}  // namespace rdmabench
