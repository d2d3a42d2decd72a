#include "harness/run/rank_gpus.hpp"

#include <fmt/format.h>

#include <utility>

#include "common/error.hpp"
#include "harness/health/gpu_checks.hpp"
#include "harness/verbs/registration.hpp"

namespace rdmabench {

void RankGpus::know_ports(const Survey& survey) {
  for (const PortSurvey& port : survey.ports) all_ports_.push_back(port.info);
}

GpuOffer RankGpus::offer(const Port& port, const std::string& memory,
                         const std::function<void()>& meanwhile) {
  try {
    const auto open_before = gpus_;
    GpuOffer first = open(port, true, memory, meanwhile);
    if (!port.info().data_direct_address || first.placement.registration == by_data_direct) return first;
    // The data then takes the card's usual PCI function, to which another GPU may be nearer.
    const auto open_until_chosen = std::exchange(gpus_, open_before);
    return open(port, false, memory, meanwhile);
  } catch (const Unsupported& problem) {
    return {.problem = problem.what()};
  } catch (const Failure& problem) {
    return {.problem = problem.what()};
  }
}

GpuOffer RankGpus::open(const Port& port, bool is_direct, const std::string& memory,
                        const std::function<void()>& meanwhile) {
  DeviceInfo device = port.info();
  std::vector<DeviceInfo> all_ports = all_ports_;
  if (!is_direct) {
    device.data_direct_address.reset();
    for (DeviceInfo& other : all_ports) other.data_direct_address.reset();
  }
  const std::vector<GpuInfo> gpus = find_gpus(memory, meanwhile);
  const PciTree& tree = PciTree::get();
  const NearestGpu nearest = nearest_gpu(tree, gpus, device, all_ports);
  const bool has_number = memory != find_memory_kind(memory).name;
  const std::string name = has_number ? memory : gpus[nearest.number].memory;
  const std::shared_ptr<Gpu> gpu = open_gpu(name, meanwhile);
  gpus_[name] = gpu;
  GpuInfo info = gpu->info();
  const PciDistance distance = distance_between(tree, info, device);
  const std::scoped_lock turn(gpu->trial_mutex());
  const std::string way = find_gpu_registration(port, *allocate_on_gpu(gpu, 1, 0), registrations_);
  // An idle GPU slows its link, and this one has just worked.
  if (const auto address = info.pcie.value_or(PcieInfo{}).address) info.pcie = read_link_of_card(*address);
  const std::string place =
      info.pcie ? fmt::format(" at {}, {}", info.pcie->address.value_or("?"), describe_distance(distance))
                : "";
  Diagnostics diagnostics = check_gpu(tree, info);
  gather(diagnostics, check_gpu_path(tree, info, device, gpus), "");
  return {.info = info,
          .placement = {name, way, to_text(distance)},
          .free_bytes = gpu->free_bytes(),
          .choice = fmt::format("GPU {} ({}{}), through {}: {}", name, info.model, place, way,
                                has_number ? "asked for" : nearest.why),
          .diagnostics = diagnostics};
}

}  // namespace rdmabench
