#include <rdmabench/extension.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "common/error.hpp"
#include "harness/plan/benchmark.hpp"
#include "tools/cli/commands.hpp"

namespace rdmabench {
namespace {

const Axis& axis_called(const std::string& name) {
  if (const Axis* axis = find_axis(name)) return *axis;
  throw UsageError(fmt::format(
      "a benchmark names the axis '{}', and there is none; 'rdmabench list axes' shows them", name));
}

Value one_value(const Axis& axis, const std::string& text) {
  const std::vector<SweepItem> items = parse_sweep(axis, text);
  if (items.size() == 1 && items.front().same_as.empty()) return items.front().value;
  throw UsageError(fmt::format("a benchmark gives {} '{}', where it needs one value", axis.flag(), text));
}

class PointOfParams final : public extension::Point {
 public:
  explicit PointOfParams(Params& params) : params_(params) {}

  std::string text(const std::string& axis) const override { return to_text(value_of(axis)); }

  int64_t number(const std::string& axis) const override {
    if (const auto* number = std::get_if<int64_t>(&value_of(axis))) return *number;
    throw UsageError(
        fmt::format("this benchmark needs a number for {}, not '{}'", axis_called(axis).flag(), text(axis)));
  }

  void choose(const std::string& axis, const std::string& value) override {
    if (value_of(axis) == automatic) params_.set(axis_called(axis).name, one_value(axis_called(axis), value));
  }

 private:
  const Value& value_of(const std::string& axis) const {
    if (const Value* value = params_.values().find(axis_called(axis).name)) return *value;
    throw UsageError(
        fmt::format("a benchmark uses the axis '{}' without listing it; add it to its defaults", axis));
  }

  Params& params_;
};

void add_benchmark(const extension::Benchmark& own) {
  const auto is_plain = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '-'; };
  if (own.name.empty() || !std::ranges::all_of(own.name, is_plain) || all_benchmarks().contains(own.name))
    throw UsageError(fmt::format(
        "a benchmark cannot be called '{}'; give it a new name of letters, digits and dashes", own.name));
  Benchmark benchmark{.name = own.name, .question = own.question};
  for (const extension::Axis& axis : own.sweep)
    benchmark.axes.push_back({axis_called(axis.name).name, axis.values});
  for (const extension::Axis& axis : own.defaults) {
    one_value(axis_called(axis.name), axis.values);
    benchmark.defaults[axis_called(axis.name).name] = axis.values;
  }
  if (own.measure == extension::Measure::latency)
    benchmark.loop = [](const Params& point) { return latency_loop(op_of(point)); };
  if (own.tune) {
    benchmark.tune = [tune = own.tune](Params& params) {
      PointOfParams point(params);
      tune(point);
    };
  }
  const RegisterBenchmark registration(std::move(benchmark));
}

}  // namespace

int extension::run(const std::vector<extension::Benchmark>& benchmarks, int count, char** words) {
  try {
    std::ranges::for_each(benchmarks, add_benchmark);
  } catch (const UsageError& error) {
    print_notice(error.what());
    return exit_usage;
  }
  return run_program(count, words);
}

}  // namespace rdmabench
