// Host memory that keeps a GPU's rules: its addresses fault when the CPU touches them. The bytes lie in a
// memfd, which stands for the dma-buf, and copies go through a second mapping.

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <mutex>

#include "common/error.hpp"
#include "common/sysfs.hpp"
#include "harness/memory/gpu.hpp"

namespace rdmabench::sim_gpu {
namespace {

constexpr uint64_t capacity = 8 * gibibyte;

struct Allocation {
  Descriptor file;
  size_t bytes = 0;
  std::byte* hidden = nullptr;  // the mapping that the CPU can reach
};

class SimGpu final : public Gpu {
 public:
  using Gpu::Gpu;

  uint64_t free_bytes() override {
    const std::scoped_lock lock(mutex_);
    return capacity - used_;
  }

  std::byte* allocate(size_t bytes) override {
    const std::scoped_lock lock(mutex_);
    if (bytes > capacity - used_) return nullptr;
    // The simulated NIC tells by the file's name which GPU it is.
    Descriptor file(memfd_create(info().memory.c_str(), MFD_CLOEXEC));
    if (!file) throw Unsupported("no file for sim-gpu memory: " + error_text(errno));
    if (posix_fallocate(file.get(), 0, static_cast<off_t>(bytes)) != 0) return nullptr;
    void* start = mmap(nullptr, bytes, PROT_NONE, MAP_SHARED, file.get(), 0);
    void* hidden = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    if (start == MAP_FAILED || hidden == MAP_FAILED) {
      for (void* mapping : {start, hidden}) {
        if (mapping != MAP_FAILED) munmap(mapping, bytes);
      }
      return nullptr;
    }
    used_ += bytes;
    allocations_[static_cast<std::byte*>(start)] = {std::move(file), bytes, static_cast<std::byte*>(hidden)};
    return static_cast<std::byte*>(start);
  }

  void release(std::byte* start) noexcept override {
    const std::scoped_lock lock(mutex_);
    const auto found = allocations_.find(start);
    munmap(start, found->second.bytes);
    munmap(found->second.hidden, found->second.bytes);
    used_ -= found->second.bytes;
    allocations_.erase(found);
  }

  void clear(std::byte* start, size_t bytes) override { std::fill_n(hidden(start), bytes, std::byte{0}); }

  void copy_in(std::byte* start, const std::byte* host, size_t bytes) override {
    std::copy_n(host, bytes, hidden(start));
  }

  void copy_out(const std::byte* start, std::byte* host, size_t bytes) override {
    std::copy_n(hidden(start), bytes, host);
  }

  DmaBuf export_dma_buf(std::byte* start, size_t /*bytes*/, bool for_data_direct) override {
    if (for_data_direct) throw Unsupported("sim-gpu memory is on no bus");
    const auto [allocation, offset] = locate(start);
    Descriptor copy(fcntl(allocation->file.get(), F_DUPFD_CLOEXEC, 0));
    if (!copy) throw Unsupported("no file for sim-gpu memory: " + error_text(errno));
    return {std::move(copy), offset};
  }

  ibv_mr* register_as_peer(ibv_pd* pd, std::byte* start, size_t bytes, unsigned access) override {
    if (pd->context->device->transport_type != IBV_TRANSPORT_IWARP)
      return ibv_reg_mr_iova2(pd, hidden(start), bytes, reinterpret_cast<uint64_t>(start), access);
    // siw ignores an iova, so the pages are opened while it pins them. They stay readable, since it copies a
    // small payload from its address as the request is posted.
    const auto [allocation, offset] = locate(start);
    if (mprotect(start - offset, allocation->bytes, PROT_READ | PROT_WRITE) != 0) return nullptr;
    ibv_mr* registration = register_pages(pd, start, bytes, access);
    const int error = errno;
    mprotect(start - offset, allocation->bytes, PROT_READ);
    errno = error;
    return registration;
  }

  std::string peer_memory_advice() const override { return "see 'ulimit -l' and dmesg"; }

 private:
  std::pair<const Allocation*, size_t> locate(const std::byte* address) {
    const std::scoped_lock lock(mutex_);
    const auto& [start, allocation] = *std::prev(allocations_.upper_bound(address));
    return {&allocation, address - start};
  }

  std::byte* hidden(const std::byte* address) {
    const auto [allocation, offset] = locate(address);
    return allocation->hidden + offset;
  }

  std::mutex mutex_;
  std::map<const std::byte*, Allocation> allocations_;
  uint64_t used_ = 0;
};

// A made-up server lists its GPUs as a driver would. Any other host has one, on no bus.
std::vector<GpuInfo> find_all() {
  std::vector<std::string> addresses = list_folder(host_root() + "/sys/bus/pci/drivers/sim-gpu");
  if (addresses.empty()) addresses.emplace_back();
  std::vector<GpuInfo> gpus;
  for (const std::string& address : addresses) {
    GpuInfo& info = gpus.emplace_back(describe_gpu("sim-gpu", static_cast<int>(gpus.size()), address));
    info.model = "simulated GPU";
    info.kind = "simulated";
    info.memory_bytes = capacity;
    info.exports_dma_buf = true;
  }
  return gpus;
}

const RegisterMemory kind({
    .name = "sim-gpu",
    .cpu_accessible = false,
    .takes_free_memory = true,
    .find_gpus = find_all,
    .open_gpu = [](const GpuInfo& info, int /*number*/) -> std::unique_ptr<Gpu> {
      return std::make_unique<SimGpu>(info);
    },
});

}  // namespace
}  // namespace rdmabench::sim_gpu
