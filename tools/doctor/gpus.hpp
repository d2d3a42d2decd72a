#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/pci_tree.hpp"
#include "harness/health/diagnostic.hpp"

namespace rdmabench::doctor {

struct PortOfGpu {
  DeviceInfo info;
  PciDistance distance = PciDistance::unknown;
  std::string registration;  // "dma-buf" or "peer-memory", if both claim to have it
};

struct ExaminedGpu {
  std::string kind;              // of memory
  std::string address;           // empty if it is on no bus
  std::optional<GpuInfo> info;   // none if no library shows it
  std::string problem;           // why not
  std::vector<PortOfGpu> ports;  // the nearest
};

struct GpuReport {
  std::vector<ExaminedGpu> gpus;
  Diagnostics diagnostics;
};

// What sysfs cannot tell. Neither makes a context, which would take memory from a job on that GPU.
struct GpuCalls {
  std::function<std::vector<GpuInfo>(const std::string& kind)> find;  // throws Unsupported
  std::function<bool(const DeviceInfo&)> takes_dma_buf;
};

struct GpuScope {
  // "cuda" or "cuda:3". Without it every GPU on the bus is examined, and all findings are notes.
  std::optional<std::string> memory;
  std::vector<DeviceInfo> ports;  // those that can be used
  std::function<bool(const DeviceInfo&)> is_wanted;
};

GpuCalls real_gpu_calls();

GpuReport examine_gpus(const GpuScope& scope, const GpuCalls& calls);

}  // namespace rdmabench::doctor
