#include "harness/plan/suite.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "common/error.hpp"
#include "common/nearest.hpp"
#include "common/user_file.hpp"

namespace rdmabench {

void GivenSettings::apply_to(Settings& settings) const {
  if (iterations || duration) {
    settings.iterations = iterations;
    settings.duration = duration.value_or(Settings{}.duration);
  }
  if (warmup) settings.warmup = warmup;
  settings.repetitions = repetitions.value_or(settings.repetitions);
  if (check_messages) settings.check_messages = check_messages;
  if (soak) settings.soak = soak;
  settings.also_alone = also_alone.value_or(settings.also_alone);
  settings.verify = verify.value_or(settings.verify);
}

int64_t parse_iterations(const std::string& text) {
  const int64_t count = parse_count(text);
  if (count < 1) throw UsageError("a point needs at least 1");
  return count;
}

Duration parse_positive_duration(const std::string& text) {
  const Duration duration = parse_duration(text);
  if (duration <= Duration::zero())
    throw UsageError(fmt::format("'{}' is too short; give a time above 0, like 500ms", text));
  return duration;
}

const std::map<std::string, std::string>& builtin_suites() {
  static const std::map<std::string, std::string> suites = {
#include "builtin_suites.inc"
  };
  return suites;
}

Suite load_suite(const std::string& name) {
  if (all_benchmarks().contains(name)) return {.name = name, .entries = {{&find_benchmark(name)}}};
  if (builtin_suites().contains(name)) return parse_suite(builtin_suites().at(name), name);
  std::error_code ignored;
  if (name.find_first_of("./") != std::string::npos || std::filesystem::exists(name, ignored))
    return parse_suite(read_user_text(name, mebibyte), name);

  std::vector<std::string> names;
  std::ranges::copy(std::views::keys(all_benchmarks()), std::back_inserter(names));
  std::ranges::copy(std::views::keys(builtin_suites()), std::back_inserter(names));
  throw UsageError(
      fmt::format("there is no benchmark, suite or file '{}' (the nearest is '{}'); choose one of {}", name,
                  nearest_word(name, names), fmt::join(names, ", ")));
}

std::string describe_what_runs() {
  return fmt::format("a benchmark ({}), a suite ({}) or a suite file",
                     fmt::join(std::views::keys(all_benchmarks()), ", "),
                     fmt::join(std::views::keys(builtin_suites()), ", "));
}

}  // namespace rdmabench
