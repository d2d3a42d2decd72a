#include "tools/cli/benchmark_help.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/plan/axes.hpp"
#include "tools/console/labels.hpp"

namespace rdmabench {
namespace {

std::string line_about(const AnyAxis& axis, const std::string& values) {
  return fmt::format("  {:<32}  {}\n", flag_names(axis) + ' ' + values, help_of(axis));
}

}  // namespace

std::string flag_names(const AnyAxis& axis) {
  return axis.short_flag == 0 ? axis.flag() : fmt::format("-{},{}", axis.short_flag, axis.flag());
}

const char* placeholder_of(const AnyAxis& axis) {
  switch (axis.kind) {
    case AnyAxis::Kind::choice:
      return "WORD";
    case AnyAxis::Kind::bytes:
      return "BYTES";
    case AnyAxis::Kind::rate:
      return "RATE";
    case AnyAxis::Kind::time:
      return "TIME";
    case AnyAxis::Kind::text:
      return "TEXT";
    default:
      return "N";
  }
}

std::string help_of(const AnyAxis& axis) {
  const auto words = axis.all_words();
  const bool has_choices = !words.empty() && words.back() != "auto";
  return has_choices ? fmt::format("{}: {}", axis.help, fmt::join(words, ", ")) : axis.help;
}

std::string describe_benchmark(const Benchmark& benchmark) {
  std::string text = fmt::format("{}: {}\n\nThe default sweep:\n", benchmark.name, benchmark.question);
  for (const KeyAxis& key : benchmark.axes) text += line_about(*find_axis(key.name), key.sweep);
  text +=
      "\nOther axes, with their defaults; each takes 4, 1,2,4, 2..8M (doubling), 0..256+16 or =other-axis:\n";
  std::vector<std::string> shared;
  for (const AnyAxis* axis : all_axes()) {
    if (benchmark.is_key(*axis) || !benchmark.takes(*axis)) continue;
    if (std::ranges::count(axis::of_the_harness(), axis) > 0) {
      shared.push_back(axis->flag());
    } else {
      text += line_about(*axis, axis->format(benchmark.default_of(*axis)));
    }
  }
  return text + "\nPlacement, the path and background load, which 'rdmabench list axes' explains:\n" +
         wrap("  ", shared, " ");
}

}  // namespace rdmabench
