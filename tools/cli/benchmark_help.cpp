#include "tools/cli/benchmark_help.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/plan/axes.hpp"
#include "tools/cli/flags.hpp"
#include "tools/console/labels.hpp"

namespace rdmabench {
namespace {

std::string row_about(const AnyAxis& axis, const std::string& values) {
  const std::string letter = axis.short_flag == 0 ? "" : fmt::format("-{}, ", axis.short_flag);
  return help_row(letter + axis.flag() + ' ' + values, help_of(axis));
}

std::string describe_sweep(const Benchmark& benchmark) {
  std::string text = fmt::format("{}: {}\n\nBy default it sweeps:\n", benchmark.name, benchmark.question);
  for (const KeyAxis& key : benchmark.axes) text += row_about(*find_axis(key.name), key.sweep);
  return text;
}

std::vector<const AnyAxis*> other_axes(const Benchmark& benchmark) {
  std::vector<const AnyAxis*> axes;
  for (const AnyAxis* axis : all_axes()) {
    if (!benchmark.is_key(*axis) && benchmark.takes(*axis)) axes.push_back(axis);
  }
  return axes;
}

bool every_benchmark_has(const AnyAxis* axis) {
  return std::ranges::count(axis::of_the_harness(), axis) > 0;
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
  std::string text = describe_sweep(benchmark) + "\nIts other axes, with their defaults:\n";
  std::vector<std::string> shared;
  for (const AnyAxis* axis : other_axes(benchmark)) {
    if (every_benchmark_has(axis)) {
      shared.push_back(axis->flag());
    } else {
      text += row_about(*axis, axis->format(benchmark.default_of(*axis)));
    }
  }
  return text +
         "\nAxes for placement, the path and background load ('rdmabench list axes' explains them):\n" +
         wrap("  ", shared, " ", help_width) + '\n' + sweep_syntax;
}

std::string outline_benchmark(const Benchmark& benchmark) {
  std::vector<std::string> others;
  for (const AnyAxis* axis : other_axes(benchmark)) {
    if (!every_benchmark_has(axis)) others.push_back(axis->flag());
  }
  return fmt::format(
      "{}\nYou can also set or sweep these; 'rdmabench list {}' explains them and has more:\n{}{}",
      describe_sweep(benchmark), benchmark.name, wrap("  ", others, " ", help_width), sweep_syntax);
}

}  // namespace rdmabench
