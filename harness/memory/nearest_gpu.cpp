#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <tuple>

#include "harness/memory/gpu.hpp"

namespace rdmabench {
namespace {

const PciPlace* place_of(const PciTree& tree, const DeviceInfo& port) {
  return port.data_direct_address ? tree.find(*port.data_direct_address) : tree.find(port.pcie);
}

std::string address_of(const std::optional<PcieInfo>& function) {
  return function ? function->address.value_or("") : "";
}

// The numbers of the GPUs that none is nearer than, in the order of the bus.
std::vector<size_t> nearest_of(const PciTree& tree, const std::vector<GpuInfo>& gpus,
                               const DeviceInfo& port) {
  const auto remoteness = [&](size_t number) {
    const PciDistance distance = distance_between(tree, gpus[number], port);
    const bool in_one_tree = distance <= PciDistance::switches;
    return std::pair(distance,
                     in_one_tree ? bridges_between(*tree.find(gpus[number].pcie), *place_of(tree, port)) : 0);
  };
  std::vector<size_t> numbers(gpus.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  const auto least = remoteness(std::ranges::min(numbers, {}, remoteness));
  std::erase_if(numbers, [&](size_t number) { return remoteness(number) != least; });
  std::ranges::stable_sort(numbers, {}, [&](size_t number) { return address_of(gpus[number].pcie); });
  return numbers;
}

}  // namespace

PciDistance distance_between(const PciTree& tree, const GpuInfo& gpu, const DeviceInfo& port) {
  return distance_between(tree.find(gpu.pcie), place_of(tree, port));
}

NearestGpu nearest_gpu(const PciTree& tree, const std::vector<GpuInfo>& gpus, const DeviceInfo& port,
                       const std::vector<DeviceInfo>& all_ports) {
  if (gpus.size() == 1) return {0, "it is the only one"};
  const std::vector<size_t> nearest = nearest_of(tree, gpus, port);
  if (nearest.size() == 1) return {nearest.front(), fmt::format("it is the nearest of {}", gpus.size())};
  // A card of another model, such as the storage network's, takes no GPU from a rail.
  const auto order_of = [](const DeviceInfo& one) {
    return std::tuple(address_of(one.pcie), one.name, one.port);
  };
  size_t rivals = 1;
  size_t earlier = 0;
  for (const DeviceInfo& other : all_ports) {
    if (order_of(other) == order_of(port) || other.board != port.board ||
        other.link.protocol != port.link.protocol || nearest_of(tree, gpus, other) != nearest)
      continue;
    ++rivals;
    earlier += order_of(other) < order_of(port) ? 1 : 0;
  }
  const size_t number = nearest[earlier * nearest.size() / rivals];
  const std::string tie = distance_between(tree, gpus[number], port) == PciDistance::unknown
                              ? fmt::format("nothing shows which of the {} is nearest", gpus.size())
                              : fmt::format("{} are equally near", nearest.size());
  return {number, rivals == 1 ? tie + ", and it is the first"
                              : fmt::format("{}, and they are shared out among {} ports", tie, rivals)};
}

}  // namespace rdmabench
