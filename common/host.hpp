#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/json_fwd.hpp"

namespace rdmabench {

// What a result records of each end. results/result.schema.json describes the fields.

inline bool is_ethernet(const std::string& protocol) {
  return protocol == "roce" || protocol == "iwarp";
}

struct LinkInfo {
  std::string protocol;                   // infiniband, roce, iwarp or efa
  std::optional<double> bits_per_second;  // nominal
  std::optional<int> lanes;
  std::optional<double> data_bits_per_second;  // where line coding leaves less than that
  std::optional<int> bond_members;             // the links whose rates add up to that

  std::optional<double> data_rate() const {
    return data_bits_per_second ? data_bits_per_second : bits_per_second;
  }
};

struct PcieInfo {
  std::optional<std::string> address;
  std::optional<std::string> speed;
  std::optional<uint64_t> width;
  std::optional<std::string> max_speed;
  std::optional<uint64_t> max_width;
};

struct DeviceInfo {
  std::string name;
  std::string kind;
  std::optional<std::string> profile;
  int port = 1;
  std::optional<std::string> firmware;
  std::optional<std::string> driver;
  std::optional<std::string> driver_version;
  std::optional<std::string> board;
  LinkInfo link;
  std::optional<PcieInfo> pcie;
  std::optional<int> numa_node;
  int mtu = 0;
  std::optional<int> lid;
  std::optional<std::string> gid;
  std::optional<int> gid_index;
  std::optional<std::string> gid_type;
  std::optional<std::string> netdev;
  std::map<std::string, int64_t> max_inline;
  std::vector<std::string> choices;
  std::optional<std::string> data_direct_address;  // of a second PCI function, which leads straight to a GPU
  std::optional<std::string> guid;
  std::optional<std::string> chip;
  std::optional<std::string> pci_id;  // like "15b3:101b"
  // These are read only once the port is open.
  std::optional<std::string> product;
  std::optional<std::string> part_number;
  std::optional<std::map<std::string, uint64_t>> counters_before;  // of errors and congestion, unless 0
};

struct GpuInfo {
  std::string memory;  // as --memory names it, like "cuda:3"
  std::string model;
  std::string kind;  // "hardware" or "simulated"
  std::optional<std::string> driver;
  std::optional<std::string> driver_version;
  std::optional<std::string> api_version;  // of CUDA or HIP
  uint64_t memory_bytes = 0;
  std::optional<uint64_t> bar_bytes;  // the window through which a NIC reaches that memory
  bool exports_dma_buf = false;
  std::optional<PcieInfo> pcie;
  std::optional<int> numa_node;
};

struct CpuInfo {
  std::optional<std::string> model;
  int count = 0;
  std::optional<std::string> governor;
};

struct ClockInfo {
  std::string source;
  double resolution_ns = 0;
  double cost_ns = 0;
};

struct HostInfo {
  int rank = 0;
  std::string hostname;
  std::string kernel;
  std::string architecture;
  CpuInfo cpu;
  std::vector<int> numa_nodes;
  ClockInfo clock;
  std::map<std::string, std::string> environment;
  std::string tool_version;
  std::vector<std::string> command_line;
  std::vector<DeviceInfo> devices;
  std::vector<GpuInfo> gpus;  // those that the run used
  std::optional<std::string> rdma_core;
};

RDMABENCH_DECLARE_JSON(HostInfo);
RDMABENCH_DECLARE_JSON(DeviceInfo);
RDMABENCH_DECLARE_JSON(GpuInfo);

std::string tool_version();

// "44.0" from a process's memory map, where that has libibverbs.so.1.14.44.0.
std::optional<std::string> rdma_core_version(const std::string& maps);

// Everything but the rank and the devices.
HostInfo describe_this_host();

// Equal for processes that share CPUs, whatever their containers call themselves.
std::string machine_id();

// "mlx5_0 port 1", with a plain notice where it is not hardware.
std::string describe_device(const DeviceInfo& device);

}  // namespace rdmabench
