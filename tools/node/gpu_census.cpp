#include "tools/node/gpu_census.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/error.hpp"
#include "common/text.hpp"
#include "harness/health/pci_bus.hpp"
#include "harness/memory/gpu.hpp"
#include "harness/plan/axes.hpp"

namespace rdmabench::node {
namespace {

bool has_gpu_at(const std::vector<GpuInfo>& gpus, const std::string& address) {
  return std::ranges::any_of(gpus,
                             [&](const GpuInfo& gpu) { return gpu.pcie && gpu.pcie->address == address; });
}

// A name is a kind, or one GPU like "cuda:3".
void add_named(std::vector<GpuInfo>& gpus, const std::string& name) {
  const std::string kind = name.substr(0, name.find(':'));
  if (!find_memory_kind(kind).is_on_gpu())
    throw UsageError(fmt::format("--memory {}: 'node' tests host memory and GPUs, and no other kind", name));
  std::vector<GpuInfo> all;
  try {
    all = find_gpus(kind);
  } catch (const Unsupported& reason) {
    throw UsageError(fmt::format("--memory {}: {}", name, reason.what()));
  }
  if (name != kind && std::ranges::count(all, name, &GpuInfo::memory) == 0) {
    throw UsageError(fmt::format("--memory {}: there is no such GPU; this host has {}, numbered from 0", name,
                                 all.size()));
  }
  for (const GpuInfo& gpu : all) {
    if ((name == kind || name == gpu.memory) && std::ranges::count(gpus, gpu.memory, &GpuInfo::memory) == 0)
      gpus.push_back(gpu);
  }
}

}  // namespace

std::vector<GpuInfo> gpus_to_test(const std::optional<std::string>& memory,
                                  const std::vector<DeviceInfo>& ports, Circumstances& circumstances) {
  const std::vector<BusGpu> on_bus = gpus_on_bus();
  std::vector<GpuInfo> gpus;
  std::vector<std::string> kinds;
  std::map<std::string, std::string> problems;  // by kind
  if (memory) {
    for (const SweepItem& item : parse_sweep(axis::memory, *memory)) {
      if (!item.same_as.empty())
        throw UsageError("--memory: name kinds of memory or GPUs, like cuda or cuda:3");
      if (item.value != Value("host")) add_named(gpus, kinds.emplace_back(to_text(item.value)));
    }
  } else {
    // A container may have a GPU and no view of the bus. A made-up GPU is wanted only in a made-up server.
    kinds = {"cuda", "rocm"};
    if (std::ranges::count(on_bus, "sim-gpu", &BusGpu::kind) > 0) kinds = {"sim-gpu"};
    for (const std::string& kind : kinds) {
      try {
        std::ranges::move(find_gpus(kind), std::back_inserter(gpus));
      } catch (const Unsupported& reason) {
        problems[kind] = reason.what();
      }
    }
  }
  const bool has_enough = circumstances.expected_gpus && gpus.size() >= circumstances.expected_gpus;
  std::map<std::string, std::vector<std::string>> missed;  // by kind
  for (const BusGpu& gpu : on_bus) {
    if (has_gpu_at(gpus, gpu.address)) continue;
    // One that is only hidden from this job still has its driver.
    const bool has_dropped_out = !gpu.driver && !has_enough && !ports.empty() &&
                                 !problems.contains(gpu.kind) && std::ranges::count(kinds, gpu.kind) > 0;
    if (has_dropped_out) {
      const PciTree& tree = PciTree::get();
      const auto remoteness = [&](const DeviceInfo& port) {
        return distance_between(tree.find(gpu.address), tree.find(port.pcie));
      };
      circumstances.dead_gpus.emplace(gpu.address, std::ranges::min(ports, {}, remoteness));
    } else {
      missed[gpu.kind].push_back(gpu.address);
    }
  }
  for (const auto& [kind, addresses] : missed) {
    const std::string which =
        fmt::format("{} on the PCI bus ({})", counted(addresses.size(), "GPU"), fleet::first_few(addresses));
    if (std::ranges::count(kinds, kind) == 0) {
      circumstances.not_tested.push_back(which + ", which --memory leaves out.");
    } else if (problems.contains(kind)) {
      circumstances.notes.push_back(
          fmt::format("{} could not be tested: {}. To check the ports alone, give --memory host.", which,
                      problems[kind]));
    } else if (has_enough) {
      circumstances.not_tested.push_back(
          which + ", which the driver does not offer. The host has the GPUs that --expect-gpus asks for.");
    } else {
      circumstances.notes.push_back(
          fmt::format("The driver does not offer {}. Look in dmesg. If this job is not meant to use them, "
                      "set the required number with --expect-gpus.",
                      which));
    }
  }
  if (gpus.empty() && on_bus.empty() && !memory)
    circumstances.not_tested.emplace_back("GPU memory: no GPU was found.");
  return gpus;
}

}  // namespace rdmabench::node
