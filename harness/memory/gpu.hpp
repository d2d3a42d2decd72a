#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/descriptor.hpp"
#include "common/host.hpp"
#include "common/pci_tree.hpp"
#include "harness/memory/memory.hpp"

namespace rdmabench {

struct DmaBuf {
  Descriptor descriptor;
  uint64_t offset = 0;  // of the range that was asked for
};

// An open GPU, with its context. Any thread may call it. Unless they say otherwise, calls throw Failure.
class Gpu {
 public:
  explicit Gpu(GpuInfo info) : info_(std::move(info)) {}
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  virtual ~Gpu() = default;

  const GpuInfo& info() const { return info_; }
  // The ranks of a process take turns to try the GPU, so that one's trial buffer is not missing from the
  // other's free_bytes().
  std::mutex& trial_mutex() { return trial_mutex_; }

  virtual uint64_t free_bytes() = 0;
  // Returns null if there is no room.
  virtual std::byte* allocate(size_t bytes) = 0;
  virtual void release(std::byte* start) noexcept = 0;

  // Each has finished when it returns.
  virtual void clear(std::byte* start, size_t bytes) = 0;
  virtual void copy_in(std::byte* start, const std::byte* host, size_t bytes) = 0;
  virtual void copy_out(const std::byte* start, std::byte* host, size_t bytes) = 0;

  // The range is of whole host pages. Throws Unsupported, with the cause and the remedy.
  virtual DmaBuf export_dma_buf(std::byte* start, size_t bytes, bool for_data_direct) = 0;

  // For the kernel's peer-memory interface. Returns null with errno set if the device refuses.
  virtual ibv_mr* register_as_peer(ibv_pd* pd, std::byte* start, size_t bytes, unsigned access) {
    return register_pages(pd, start, bytes, access);
  }
  // What to do if that fails.
  virtual std::string peer_memory_advice() const = 0;

 private:
  GpuInfo info_;
  std::mutex trial_mutex_;
};

// A broken GPU can keep its driver from ever returning, so the next two give up after a minute. They call
// `meanwhile` as they wait, and throw Unsupported with the cause and the remedy.

// The GPUs that a kind of memory, such as "cuda", has on this host, by their numbers. It loads the vendor's
// library and makes no context.
std::vector<GpuInfo> find_gpus(const std::string& kind, const std::function<void()>& meanwhile = {});

// Takes a name like "cuda:3". A process has one context on a GPU, which ends with its last owner.
std::shared_ptr<Gpu> open_gpu(const std::string& name, const std::function<void()>& meanwhile = {});

// Throws Unsupported if there is no room. `node` is where a copy on the host belongs.
std::unique_ptr<Memory> allocate_on_gpu(std::shared_ptr<Gpu> gpu, size_t bytes, int node);

// For a kind's find_gpus: what sysfs says of the GPU at a PCI address.
GpuInfo describe_gpu(const std::string& kind, int number, const std::string& pci_address);

// Between a GPU and the PCI function through which a port reaches GPUs.
PciDistance distance_between(const PciTree& tree, const GpuInfo& gpu, const DeviceInfo& port);

struct NearestGpu {
  size_t number = 0;
  std::string why;
};

// The GPU for a port. Where several are equally near to several of the host's ports, each port gets another.
NearestGpu nearest_gpu(const PciTree& tree, const std::vector<GpuInfo>& gpus, const DeviceInfo& port,
                       const std::vector<DeviceInfo>& all_ports);

}  // namespace rdmabench
