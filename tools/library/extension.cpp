#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <rdmabench/kernel.hpp>

#include "common/error.hpp"
#include "harness/kernels/kernels.hpp"
#include "harness/kernels/own_kernel.hpp"
#include "harness/plan/extension_point.hpp"
#include "tools/cli/commands.hpp"

namespace rdmabench {
namespace {

void check_benchmark_name(const std::string& name) {
  const auto is_plain = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '-'; };
  if (all_benchmarks().contains(name))
    throw UsageError(fmt::format("there is a benchmark '{}' already; give yours another name", name));
  if (name.empty() || !std::ranges::all_of(name, is_plain))
    throw UsageError(fmt::format("a benchmark cannot be called '{}'; use letters, digits and dashes", name));
}

void check_defaults(const std::vector<extension::Axis>& defaults) {
  for (const extension::Axis& axis : defaults) one_value(axis_called(axis.name), axis.values);
}

void add_benchmark(const extension::Benchmark& own) {
  check_benchmark_name(own.name);
  check_defaults(own.defaults);
  Benchmark benchmark{
      .name = own.name,
      .question = own.question,
      .kernel = own.measure == extension::Measure::latency ? latency_kernels() : window_kernel};
  take_axes(benchmark, own.sweep, own.defaults);
  if (own.tune) {
    benchmark.tune = [tune = own.tune](Params& params) {
      ExtensionPoint point(params);
      tune(point);
    };
  }
  const RegisterBenchmark registration(std::move(benchmark));
}

void add_benchmark(const extension::KernelBenchmark& own) {
  check_benchmark_name(own.name);
  const RegisterKernelBenchmark registration(own);
  check_defaults(own.defaults);
}

template <typename Own>
int add_and_run(const std::vector<Own>& benchmarks, int count, char** words) {
  try {
    for (const Own& own : benchmarks) add_benchmark(own);
  } catch (const UsageError& error) {
    print_notice(error.what());
    return exit_usage;
  }
  return run_program(count, words);
}

}  // namespace

int extension::run(const std::vector<extension::Benchmark>& benchmarks, int count, char** words) {
  return add_and_run(benchmarks, count, words);
}

int extension::run_kernels(const std::vector<extension::KernelBenchmark>& benchmarks, int count,
                           char** words) {
  return add_and_run(benchmarks, count, words);
}

}  // namespace rdmabench
