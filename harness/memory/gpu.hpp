#pragma once

#include <string>
#include <vector>

#include "common/host.hpp"
#include "common/pci_tree.hpp"

namespace rdmabench {

// The GPUs that a kind of memory, such as "cuda", has on this host, by their numbers. It loads the vendor's
// library and makes no context. Throws Unsupported, with the cause and the remedy, if there is none.
std::vector<GpuInfo> find_gpus(const std::string& kind);

struct NearestGpu {
  size_t number = 0;
  std::string why;
};

// The GPU for a port. Where several are equally near to several of the host's ports, each port gets another.
NearestGpu nearest_gpu(const PciTree& tree, const std::vector<GpuInfo>& gpus, const DeviceInfo& port,
                       const std::vector<DeviceInfo>& all_ports);

}  // namespace rdmabench
