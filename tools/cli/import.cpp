#include "tools/import/import.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include "common/error.hpp"
#include "common/result_file.hpp"
#include "common/text.hpp"
#include "common/user_file.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/exchange_flags.hpp"

namespace rdmabench {
namespace {

struct ImportRequest {
  std::vector<std::string> logs;
  std::string output;
  std::optional<std::string> label;
  perftest::Hints hints;
};

// The case matters: Gb and GB are different things.
perftest::Unit perftest_unit(const std::string& text) {
  using perftest::Unit;
  if (text == "MiB/s" || text == "MiB/sec" || text == "MB/sec") return Unit::mebibytes;
  if (text == "Gb/s" || text == "Gb/sec") return Unit::gigabits;
  if (text == "Mpps") return Unit::mpps;
  if (text == "us" || text == "usec") return Unit::microseconds;
  if (text == "cycles") return Unit::cycles;
  throw UsageError(
      fmt::format("'{}' is not a unit of perftest's; use MiB/s, Gb/s, Mpps, us or cycles", text));
}

double megahertz_in(const std::string& text) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  if (*end == '\0' && value >= 1 && value <= 1e5) return value;
  throw UsageError(fmt::format("'{}' is not allowed; use megahertz, as in 2400 or 2394.5", text));
}

std::string word_among(const std::string& text, const std::vector<std::string>& words) {
  if (std::ranges::count(words, lower_case(text)) > 0) return lower_case(text);
  throw UsageError(fmt::format("'{}' is not allowed; use one of {}", text, fmt::join(words, ", ")));
}

void add_hint_flags(Flags& flags, perftest::Hints& hints) {
  flags.group("For a log that does not say these itself");
  flags.value("--unit", "UNIT",
              "the unit of its figures: MiB/s (perftest's MB/sec), Gb/s, Mpps, us or cycles",
              [&](const std::string& text) { hints.unit = perftest_unit(text); });
  flags.value("--cpu-mhz", "MHZ", "the rate of the cycle counter, if perftest ran with -C",
              [&](const std::string& text) { hints.cpu_mhz = megahertz_in(text); });
  flags.value("-s,--size", "BYTES", "the message size, if perftest ran with --output",
              [&](const std::string& text) { hints.size = parse_size(text); });
  flags.value(
      "--op", "OP", "the operation, if the log lacks perftest's banner", [&](const std::string& text) {
        hints.op =
            word_among(text, {"write", "read", "send", "write-imm", "send-imm", "fetch-add", "compare-swap"});
      });
  flags.value("-c,--transport", "TYPE", "the transport, if the log lacks perftest's banner",
              [&](const std::string& text) {
                hints.transport = word_among(text, {"rc", "uc", "ud", "xrc", "dc", "srd", "raweth"});
              });
}

std::optional<ImportRequest> parse_import_flags(const Arguments& arguments) {
  ImportRequest request;
  Flags flags("import",
              "Turns perftest's output, text or --out_json, into a result file with a point for each row.",
              "The exit status is 0 if any row was read. What is left out is explained on stderr.\n"
              "Example: rdmabench import write_bw.log -o baseline.json");
  flags.positional("LOG", "perftest's output; - is standard input", request.logs);
  flags.value("-o,--output", "FILE", "the result file; an old file is kept as a backup",
              [&](const std::string& text) { request.output = text; });
  flags.value("--label", "TEXT", "a name for the result in comparisons and figures",
              [&](const std::string& text) { request.label = text; });
  add_hint_flags(flags, request.hints);
  if (!flags.parse(arguments)) return std::nullopt;
  if (request.logs.empty() || request.output.empty())
    throw UsageError("name the logs and the result, as in: rdmabench import write_bw.log -o baseline.json");
  return request;
}

std::string imported_figures(const Result& result) {
  size_t width = 0;
  for (const PointResult& point : result.points) width = std::max(width, point.name.size());
  std::string text;
  for (const PointResult& point : result.points) {
    std::string line = fmt::format("{:{}}", printable(point.name), width);
    for (const auto& [metric, estimate] : point.estimates()) {
      if (!estimate) continue;
      const double value = estimate->value;
      if (metric == "bits_per_second") line += fmt::format("  {:>13}", format_rate(value, "b/s"));
      if (metric == "ops_per_second") line += fmt::format("  {:>13}", format_rate(value, "ops/s"));
      if (metric == "latency_mean_ns") line += fmt::format("  mean {:>8}", format_time(value));
      if (metric == "latency_p50_ns") line += fmt::format("  median {:>8}", format_time(value));
    }
    if (point.repetitions.size() > 1) line += fmt::format("  over {} intervals", point.repetitions.size());
    text += line + '\n';
  }
  return text;
}

}  // namespace

int import_command(const Arguments& arguments) {
  const auto request = parse_import_flags(arguments);
  if (!request) return exit_ok;
  check_output_beside(request->output, request->logs);
  std::vector<perftest::LogFile> files;
  files.reserve(request->logs.size());
  for (const std::string& log : request->logs)
    files.push_back({log, read_user_text(input_path(log), 256 * mebibyte)});

  Result result = perftest::import_logs(std::move(files), request->hints);
  result.label = request->label;
  if (!result.points.empty()) write_result(request->output, result, print_notice);
  // The result may have gone to standard output.
  if (!is_stream(request->output)) write_to_stdout(imported_figures(result));
  for (const std::string& warning : result.warnings) print_notice(warning);
  if (result.points.empty()) throw UsageError("no row could be read, so no result is written");
  const size_t count = result.points.size();
  print_notice(fmt::format("{} {} in {}", count, count == 1 ? "point is" : "points are",
                           name_of_output(request->output)));
  return exit_ok;
}

}  // namespace rdmabench
