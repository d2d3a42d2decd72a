#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>

#include <fstream>
#include <regex>
#include "common/error.hpp"
#include "common/files.hpp"
#include "common/text.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/compare_figure.hpp"
#include "tools/cli/process.hpp"
#include "tools/compare/history.hpp"
#include "tools/compare/output.hpp"
#include "tools/compare/retry.hpp"

namespace rdmabench {
namespace {

using ComparisonWriter = std::string (*)(const gate::Comparison&);

const std::map<std::string, ComparisonWriter> comparison_writers = {{"text", gate::as_text},
                                                                    {"full", gate::as_full_text},
                                                                    {"markdown", gate::as_markdown},
                                                                    {"json", gate::as_json},
                                                                    {"junit", gate::as_junit}};

struct CompareRequest {
  Arguments baseline;
  Arguments candidate;
  gate::Options options;
  Arguments judging_flags;  // as they were given
  std::string format = "text";
  std::map<std::string, std::string> files;  // by format, and "figure"
};

class CompareParser {
 public:
  std::optional<CompareRequest> parse(Arguments arguments) {
    // An unset shell variable must not turn a comparison into a check of limits alone.
    if (std::ranges::any_of(arguments, &std::string::empty))
      throw UsageError("an argument is empty; check the variables in the command");
    add_sides();
    add_judging();
    add_output();
    request_.baseline = take_every(arguments, "--baseline", true);
    request_.candidate = take_every(arguments, "--candidate", true);
    const Arguments limits = take_every(arguments, "--limit", false);
    if (!flags_.parse(arguments)) return std::nullopt;
    for (const std::string& limit : limits) {
      try {
        judging("--limit", gate::add_limit)(limit);
      } catch (const UsageError& error) {
        throw UsageError(fmt::format("--limit: {}", error.what()));
      }
    }
    settle_sides();
    return request_;
  }

 private:
  // Flags joins a repeated flag's values with commas, which a file's name or an expression may hold.
  static Arguments take_every(Arguments& arguments, const std::string& flag, bool takes_several) {
    Arguments values;
    Arguments rest;
    const auto value_follows = [&](size_t at) {
      return at + 1 < arguments.size() && !arguments[at + 1].starts_with('-');
    };
    for (size_t at = 0; at < arguments.size(); ++at) {
      if (arguments[at].starts_with(flag + "=")) {
        values.push_back(arguments[at].substr(flag.size() + 1));
      } else if (arguments[at] != flag) {
        rest.push_back(arguments[at]);
      } else {
        if (!value_follows(at))
          throw UsageError(flag + " needs a value; 'rdmabench compare --help' shows it");
        values.push_back(arguments[++at]);
        while (takes_several && value_follows(at)) values.push_back(arguments[++at]);
      }
    }
    arguments = rest;
    return values;
  }

  Flags::Take judging(const std::string& flag, void (*add)(gate::Options&, const std::string&)) {
    return [this, flag, add](const std::string& text) {
      add(request_.options, text);
      request_.judging_flags.insert(request_.judging_flags.end(), {flag, text});
    };
  }

  void add_sides() {
    flags_.positional(
        "BASELINE",
        "the result from before the change, or a folder of them; leave it out to check only limits",
        named_[0]);
    flags_.positional("CANDIDATE", "the result from after the change, or a folder of them", named_[1]);
    flags_.group("Several runs on a side (each file then counts as one sample)");
    flags_.value("--baseline", "FILE...", "the results from before the change", {});
    flags_.value("--candidate", "FILE...", "the results from after the change", {});
  }

  void add_judging() {
    flags_.group("The verdict");
    flags_.list("--threshold", "[METRIC=]N%,...",
                "a loss larger than this is a regression (default: the suite's, or 5%,p99=15%)",
                judging("--threshold", gate::add_thresholds));
    flags_.value("--limit", "LIMIT",
                 "a limit that the candidate must meet, like 'p99 <= 3us' or 'bandwidth >= 90% of line rate "
                 "for REGEX'; may be repeated",
                 {});
    flags_.value("--benchmark_filter,--filter", "REGEX",
                 "judge only the points whose names match; a leading '-' inverts that",
                 [this](const std::string& text) { request_.options.filter = PointFilter(text); });
    flags_.list("--allow-change", "WHAT,...",
                "accept these differences between the two set-ups, like kernel,driver,mtu,link-rate; a "
                "refusal names the word for each",
                judging("--allow-change", gate::add_allowed_changes));
    flags_.list("--expect", "WHAT[@END]=VALUE,...",
                "require this of the candidate's set-up, like firmware=28.39.1002; @END limits it to one "
                "host or rank",
                judging("--expect", gate::add_expectations));
    flags_.value("--launch-noise", "N%",
                 "assume at least this much variation between two runs of a point (default: estimated from "
                 "the results)",
                 [this](const std::string& text) { gate::set_launch_noise(request_.options, text); });
    flags_.list("--ignore-counter", "NAME,...", "let these error counters rise, as they may on a shared port",
                judging("--ignore-counter", gate::add_ignored_counters));
  }

  void add_output() {
    flags_.group("Output (an old file is kept as a backup)");
    flags_.value("--format", "FORMAT",
                 "what stdout gets: text (one screen; the default), full, markdown, json or junit",
                 [this](const std::string& text) {
                   if (!comparison_writers.contains(text))
                     throw UsageError(
                         fmt::format("'{}' is not allowed; use text, full, markdown, json or junit", text));
                   request_.format = text;
                 });
    const auto add_file = [this](const std::string& format, const std::string& help) {
      flags_.value("--" + format, "FILE", help,
                   [this, format](const std::string& path) { request_.files[format] = path; });
    };
    add_file("markdown", "also write Markdown");
    add_file("json", "also write JSON");
    add_file("junit", "also write JUnit XML");
    add_file("figure", "draw the changes with their intervals, as .png, .pdf or .svg");
  }

  // The last name that stands alone is the candidate's.
  void settle_sides() {
    Arguments names(named_.begin(), named_.end());
    std::erase(names, "");
    for (Arguments* side : {&request_.candidate, &request_.baseline}) {
      if (!side->empty() || names.empty()) continue;
      side->push_back(names.back());
      names.pop_back();
    }
    if (request_.candidate.empty() || !names.empty()) {
      throw UsageError(
          "name the two sides, as in: rdmabench compare before.json after.json; for several files a side "
          "give "
          "folders, or --baseline FILE... --candidate FILE...");
    }
  }

  Flags flags_{
      "compare", "Says whether a result is worse than a baseline, or breaks a limit.",
      "Exit status: 0 pass, 1 a regression or a failure, 2 not comparable, 3 cannot tell.\n"
      "Example: rdmabench compare before.json after.json --expect firmware=28.39.1002 --junit gate.xml"};
  CompareRequest request_;
  std::array<std::string, 2> named_;
};

void check_comparison_outputs(const CompareRequest& request,
                              std::span<const std::vector<gate::Launch>> sides) {
  std::map<std::filesystem::path, std::string> taken;
  const auto place = [](const std::string& path) {
    std::error_code ignored;
    return std::filesystem::weakly_canonical(std::filesystem::absolute(resolve_links(path)), ignored);
  };
  for (const auto& side : sides) {
    for (const gate::Launch& launch : side) taken[place(launch.file)] = "an input";
  }
  for (const auto& [format, path] : request.files) {
    check_writable(path, "--" + format);
    if (format == "figure") check_figure_name(path);
    if (is_stream(path)) continue;
    const auto [other, is_free] = taken.emplace(place(path), "the file of --" + format);
    if (!is_free)
      throw UsageError(fmt::format("--{}: '{}' is {}; give another name", format, path, other->second));
  }
}

// Beside the candidate and never in it, since a folder's files all count.
std::string name_for_second_look(const std::string& candidate) {
  std::string stem = candidate.substr(0, candidate.find_last_not_of('/') + 1);
  if (stem.ends_with(".json")) stem.resize(stem.size() - std::string_view(".json").size());
  if (stem.empty() || stem.ends_with('.') || is_stream(candidate)) stem = "candidate";
  for (int number = 1;; ++number) {
    std::string name = number == 1 ? stem + "-again" : fmt::format("{}-again-{}", stem, number);
    std::error_code ignored;
    if (!std::filesystem::exists(name, ignored) && !std::filesystem::exists(name + ".json", ignored))
      return name;
  }
}

// False if one could not be written.
bool write_comparison_files(const gate::Comparison& comparison, const CompareRequest& request) {
  bool all_written = true;
  for (const auto& [format, path] : request.files) {
    try {
      write_keeping_backup(path,
                           format == "figure" ? draw_comparison(gate::as_json(comparison), path)
                                              : comparison_writers.at(format)(comparison),
                           print_notice);
    } catch (const std::runtime_error& error) {
      print_notice(fmt::format("--{}: {}", format, error.what()));
      all_written = false;
    }
  }
  return all_written;
}

const std::string* folder_that_holds(const Arguments& paths, const std::string& file) {
  const auto found = std::ranges::find_if(paths, [&](const std::string& path) {
    std::error_code ignored;
    return std::filesystem::equivalent(path, std::filesystem::absolute(file).parent_path(), ignored);
  });
  return found == paths.end() ? nullptr : &*found;
}

gate::Comparison compare_as_asked(const CompareRequest& request) {
  std::vector<std::string> notes;
  auto sides = gate::read_sides(request.baseline, request.candidate, notes);
  check_comparison_outputs(request, sides);
  auto& [before, after] = sides;
  std::vector<std::string> remarks;
  const std::string* home =
      after.size() == 1 ? folder_that_holds(request.baseline, after.front().file) : nullptr;
  if (home != nullptr && before.size() == 1) {
    throw UsageError(
        fmt::format("'{}' holds no result but the candidate; compare once it has an earlier one", *home));
  }
  if (before.size() > 1 && after.size() == 1)
    before = gate::recall_history(std::move(before), after.front(), request.options, remarks);
  const gate::Side baseline(std::move(before));
  const gate::Side candidate(std::move(after));
  gate::Comparison comparison = gate::compare(baseline, candidate, request.options);
  comparison.remarks.insert(comparison.remarks.begin(), remarks.begin(), remarks.end());
  comparison.notes.insert(comparison.notes.end(), notes.begin(), notes.end());
  gate::Invocation again{started_with().front(), request.baseline, request.judging_flags,
                         name_for_second_look(request.candidate.front()),
                         request.options.filter.expression()};
  // A second look must not have the first in its baseline, nor join the history itself.
  if (home != nullptr) {
    again.baseline = comparison.baseline->files;
    again.new_result =
        name_for_second_look(std::filesystem::canonical(*home).string() + '-' +
                             std::filesystem::path(candidate.launches().front().file).filename().string());
  }
  comparison.measure_again = gate::commands_to_measure_again(comparison, baseline, candidate, again);
  return comparison;
}

// A pipeline would take an earlier comparison's files for this one's. Any other file is left alone.
void withdraw_earlier_verdicts(const CompareRequest& request) {
  static const std::map<std::string, std::regex> marks = {
      {"junit", std::regex("<testsuite name=\"rdmabench compare\"")},
      {"json", std::regex("\"rdmabench-comparison\"")},
      {"markdown", std::regex("^## [A-Z]+: .*; (not )?replicated")}};
  for (const auto& [format, path] : request.files) {
    if (!marks.contains(format) || is_stream(path)) continue;
    std::string start(256, '\0');
    std::ifstream(path).read(start.data(), std::ssize(start));
    if (std::regex_search(start, marks.at(format))) make_way_for(path, print_notice);
  }
}

}  // namespace

int compare_command(const Arguments& arguments) {
  const auto request = CompareParser().parse(arguments);
  if (!request) return exit_ok;
  gate::Comparison comparison;
  try {
    comparison = compare_as_asked(*request);
  } catch (const UsageError&) {
    withdraw_earlier_verdicts(*request);
    throw;
  }
  const bool written = write_comparison_files(comparison, *request);
  std::fputs(comparison_writers.at(request->format)(comparison).c_str(), stdout);
  const int status = static_cast<int>(comparison.outcome());
  return written || status == exit_failed ? status : exit_usage;
}

}  // namespace rdmabench
