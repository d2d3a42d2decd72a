#include "harness/plan/kernel_type.hpp"

#include <algorithm>
#include <map>

namespace rdmabench {
namespace {

std::map<std::string, const KernelType*>& kernel_registry() {
  static std::map<std::string, const KernelType*> kernels;
  return kernels;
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

CheckRound check_on_arrival(const Workload& workload, uint64_t messages, uint64_t /*most_bytes*/) {
  CheckRound round{workload.params, messages};
  round.params.set(param::iterations, static_cast<int64_t>(messages));
  return round;
}

}  // namespace rdmabench
