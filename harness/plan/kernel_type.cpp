#include "harness/plan/kernel_type.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace rdmabench {
namespace {

std::map<std::string, const KernelType*>& kernel_registry() {
  static std::map<std::string, const KernelType*> kernels;
  return kernels;
}

std::string named(const char* kind, const std::string& name) {
  return fmt::format("{} '{}'", kind, name);
}

}  // namespace

bool KernelType::takes(const AnyAxis& axis) const {
  return std::ranges::count(axes, &axis) > 0 || std::ranges::count(axis::of_the_harness(), &axis) > 0;
}

bool KernelType::is_fixed_at(const AnyAxis& axis, const Value& value) const {
  return std::ranges::count(fixed, std::pair(&axis, value)) > 0;
}

RegisteredKernel::RegisteredKernel(KernelType type) : KernelType(std::move(type)) {
  kernel_registry().emplace(name, this);
}

const KernelType* find_kernel(const std::string& name) {
  const auto found = kernel_registry().find(name);
  return found == kernel_registry().end() ? nullptr : found->second;
}

std::vector<std::string> registered_names() {
  std::vector<std::string> names;
  for (const auto& [name, kernel] : kernel_registry()) names.push_back(named("kernel", name));
  for (const AnyAxis* axis : all_axes()) names.push_back(named("axis", axis->name));
  for (const auto& [name, transport] : all_transports()) names.push_back(named("transport", name));
  for (const auto& [name, kind] : all_memory_kinds()) names.push_back(named("memory", name));
  return names;
}

std::vector<std::string> names_needed(const Params& params) {
  std::vector<std::string> names = {named("transport", transport_of(params).name),
                                    named("memory", find_memory_kind(memory_of(params, true)).name)};
  // Before a point is resolved, it has no kernel yet.
  if (params.has(param::one_sided) || !params.has(param::kernel)) return names;
  names.push_back(named("kernel", params[param::kernel]));
  for (const auto& [name, value] : params.values().items) {
    if (find_axis(name) != nullptr) names.push_back(named("axis", name));
  }
  return names;
}

CheckRound check_on_arrival(const Workload& workload, uint64_t messages, uint64_t /*most_bytes*/) {
  CheckRound round{workload.params, messages};
  round.params.set(param::iterations, static_cast<int64_t>(messages));
  return round;
}

}  // namespace rdmabench
