#include "harness/plan/benchmark.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "common/error.hpp"
#include "harness/plan/axis.hpp"

namespace rdmabench {
namespace {

std::map<std::string, Benchmark>& registry() {
  static std::map<std::string, Benchmark> benchmarks;
  return benchmarks;
}

}  // namespace

std::optional<int64_t> Surroundings::largest_given(const std::string& axis) const {
  std::optional<int64_t> largest;
  if (!sweeps.contains(axis)) return largest;
  for (const SweepItem& item : parse_sweep(*find_axis(axis), sweeps.at(axis))) {
    if (const auto* number = std::get_if<int64_t>(&item.value))
      largest = std::max(largest.value_or(0), *number);
  }
  return largest;
}

int64_t Surroundings::lowest(int64_t Capabilities::* limit) const {
  return std::ranges::min(ports(), {}, limit).*limit;
}

std::string Surroundings::clients_up_to(int64_t most) const {
  return fmt::format("{}..{}", other_ranks, std::max(most, other_ranks));
}

bool Benchmark::takes(const Axis& axis) const {
  if (!axis.only_where_listed) return std::ranges::find(refused, axis.name) == refused.end();
  return defaults.contains(axis.name) || std::ranges::find(axes, axis.name, &KeyAxis::name) != axes.end();
}

Loop rate_or_latency(const Params& point) {
  return point.word("measure") == "rate" ? Loop::stream : latency_loop(op_of(point));
}

RegisterBenchmark::RegisterBenchmark(Benchmark benchmark) {
  const std::string name = benchmark.name;
  registry().emplace(name, std::move(benchmark));
}

const std::map<std::string, Benchmark>& all_benchmarks() {
  return registry();
}

const Benchmark& find_benchmark(const std::string& name) {
  if (const auto found = registry().find(name); found != registry().end()) return found->second;
  throw UsageError(fmt::format("there is no benchmark '{}'; choose one of {}", name,
                               fmt::join(std::views::keys(registry()), ", ")));
}

std::string comma_separated(const std::vector<int>& values) {
  return fmt::format("{}", fmt::join(values, ","));
}

}  // namespace rdmabench
