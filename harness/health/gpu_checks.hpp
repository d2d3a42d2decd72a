#pragma once

#include <vector>

#include "common/pci_tree.hpp"
#include "harness/health/diagnostic.hpp"

namespace rdmabench {

// Will the figures be good with GPU memory? These checks only read files under host_root(). What cannot be
// read is a note that says so.

// Its BAR and its PCIe link.
Diagnostics check_gpu(const PciTree& tree, const GpuInfo& gpu);

// The distance, ACS and the IOMMU. `gpus` are all those of its kind.
Diagnostics check_gpu_path(const PciTree& tree, const GpuInfo& gpu, const DeviceInfo& port,
                           const std::vector<GpuInfo>& gpus);

}  // namespace rdmabench
