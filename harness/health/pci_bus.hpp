#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace rdmabench {

// What sysfs under host_root() says of PCI functions, beside their places in the tree.

struct BusGpu {
  std::string address;
  std::string kind;  // of memory: "cuda", "rocm" or "sim-gpu"
  std::optional<std::string> driver;
};

// In the order of their addresses, whatever libraries there are. Those that are kept for guests are left out.
std::vector<BusGpu> gpus_on_bus();

// A hypervisor's bridges report a link that they do not have.
bool is_emulated_bridge(const std::filesystem::path& folder);

// Only root may read these two. Others get nothing.

// Whether the bridge's ACS sends traffic between devices up to the root complex.
std::optional<bool> redirects_peer_traffic(const std::string& bridge);
// Whether the function translates addresses itself, with ATS.
std::optional<bool> uses_ats(const std::string& function);

}  // namespace rdmabench
