#include "harness/plan/benchmark.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "common/error.hpp"
#include "common/text.hpp"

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

bool Surroundings::offers(const std::string& transport) const {
  const std::vector<Capabilities> all = deciding_ports();
  return !all.empty() &&
         std::ranges::all_of(all, [&](const Capabilities& port) { return port.has(transport); });
}

std::string Surroundings::usual_transport() const {
  const std::vector<Capabilities> all = deciding_ports();
  return !all.empty() && offers(all.front().usual_transport().name) ? all.front().usual_transport().name
                                                                    : "rc";
}

KeyAxis transports(const std::string& always, const std::string& where_offered) {
  return {"transport", fmt::format("{}, and where offered {}", always, where_offered),
          [=](const Surroundings& here) {
            std::string sweep = always;
            for (const std::string& transport : split(where_offered, ',')) {
              if (here.offers(transport)) sweep += ',' + transport;
            }
            return sweep;
          }};
}

bool Benchmark::is_key(const std::string& axis) const {
  return std::ranges::count(axes, axis, &KeyAxis::name) > 0;
}

bool Benchmark::takes(const AnyAxis& axis) const {
  if (std::ranges::count(refused, axis.name) > 0) return false;
  if (is_key(axis) || (defaults.contains(axis) && !axis.is_common)) return true;
  return !axis.only_where_listed &&
         std::ranges::any_of(kernel.all, [&](const KernelType* one) { return one->takes(axis); });
}

bool Benchmark::allows(const AnyAxis& axis, const SweepItem& item) const {
  if (takes(axis)) return true;
  if (!axis.is_common || !item.same_as.empty() || std::ranges::count(refused, axis.name) > 0) return false;
  return item.value == default_of(axis) || item.value == unnamed_value(axis) ||
         std::ranges::any_of(kernel.all,
                             [&](const KernelType* one) { return one->is_fixed_at(axis, item.value); });
}

bool Benchmark::allows(const AnyAxis& axis, const std::string& sweep) const {
  return std::ranges::all_of(parse_sweep(axis, sweep),
                             [&](const SweepItem& item) { return allows(axis, item); });
}

std::string Benchmark::allowed_part(const AnyAxis& axis, const std::string& sweep) const {
  if (takes(axis)) return sweep;
  std::vector<std::string> values;
  for (const SweepItem& item : parse_sweep(axis, sweep)) {
    if (allows(axis, item)) values.push_back(to_text(item.value));
  }
  return fmt::format("{}", fmt::join(values, ","));
}

Value Benchmark::default_of(const AnyAxis& axis) const {
  const auto own = defaults.find(axis.name);
  if (own == defaults.end()) return axis.fallback;
  return own->second == "auto" ? automatic : parse_sweep(axis, own->second).front().value;
}

Value Benchmark::unnamed_value(const AnyAxis& axis) const {
  const Value value = default_of(axis);
  return value == automatic ? axis.first_default.value_or(value) : value;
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
