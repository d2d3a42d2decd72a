#include "harness/memory/gpu.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <future>
#include <mutex>
#include <thread>

#include "common/error.hpp"
#include "common/sysfs.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;

// GPUs map their memory for other devices in pages of this size.
constexpr size_t gpu_page_bytes = 64 * kibibyte;

class GpuMemory final : public Memory {
 public:
  GpuMemory(std::shared_ptr<Gpu> gpu, size_t bytes, int node)
      : Memory(bytes, gpu_page_bytes, node),
        gpu_(std::move(gpu)),
        // Small allocations share pages, and need not start on one.
        allocation_(gpu_->allocate(size() + gpu_page_bytes),
                    [this](std::byte* start) { gpu_->release(start); }) {
    if (!allocation_) {
      throw Unsupported(fmt::format("{} has no room for {} more; lower --size, --working-set or --qps",
                                    gpu_->info().memory, format_size(size())));
    }
    const auto start = reinterpret_cast<uint64_t>(allocation_.get());
    data_ = allocation_.get() + (gpu_page_bytes - start % gpu_page_bytes) % gpu_page_bytes;
    gpu_->clear(data_, size());
  }

  Gpu* gpu() const override { return gpu_.get(); }

  void copy_in(size_t offset, const std::byte* host, size_t bytes) override {
    gpu_->copy_in(data_ + offset, host, bytes);
  }

  void copy_out(size_t offset, std::byte* host, size_t bytes) const override {
    gpu_->copy_out(data_ + offset, host, bytes);
  }

 private:
  std::shared_ptr<Gpu> gpu_;
  std::unique_ptr<std::byte, std::function<void(std::byte*)>> allocation_;
};

// The work must own what it uses, since its thread may be left behind.
template <typename Work>
auto ask_driver(const std::string& kind, const std::function<void()>& meanwhile, Work work) {
  constexpr Duration patience = 60s;
  // A call that is stuck holds the driver's locks, so later ones would wait as well.
  static std::atomic<int> stuck_calls = 0;
  std::packaged_task<decltype(work())()> task(std::move(work));
  auto answer = task.get_future();
  if (stuck_calls == 0) {
    std::thread thread(std::move(task));
    for (const Deadline end = deadline_in(patience); !has_passed(end);) {
      if (answer.wait_for(100ms) == std::future_status::ready) {
        thread.join();
        return answer.get();
      }
      if (meanwhile) meanwhile();
    }
    ++stuck_calls;
    std::thread([left = std::move(thread)]() mutable {
      left.join();
      --stuck_calls;
    }).detach();
  }
  throw Unsupported(
      fmt::format("the driver of the {} GPUs has not answered for {}; see dmesg, and reset the GPU", kind,
                  format_duration(patience)));
}

// A GPU has small BARs for its registers, and one large one for its memory.
std::optional<uint64_t> largest_bar(const std::string& folder) {
  constexpr int bars = 6;
  std::ifstream resources(folder + "/resource");
  std::optional<uint64_t> largest;
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t flags = 0;
  for (int bar = 0; bar < bars && resources >> std::hex >> start >> end >> flags; ++bar) {
    if (end > start) largest = std::max(largest.value_or(0), end - start + 1);
  }
  return largest;
}

// The contexts that some owner keeps alive.
class OpenGpus {
 public:
  std::shared_ptr<Gpu> find(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    const auto found = gpus_.find(name);
    return found == gpus_.end() ? nullptr : found->second.lock();
  }

  std::shared_ptr<Gpu> open(const MemoryKind& kind, const GpuInfo& info, int number) {
    const std::scoped_lock one_at_a_time(opening_);
    if (auto known = find(info.memory)) return known;
    std::shared_ptr<Gpu> gpu = kind.open_gpu(info, number);
    // A GPU that is wedged may still open. Its first work is done here, where the wait has a deadline.
    gpu->free_bytes();
    allocate_on_gpu(gpu, 1, 0);
    const std::scoped_lock lock(mutex_);
    gpus_[info.memory] = gpu;
    return gpu;
  }

 private:
  std::mutex opening_;
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<Gpu>> gpus_;
};

}  // namespace

std::vector<GpuInfo> find_gpus(const std::string& kind, const std::function<void()>& meanwhile) {
  const MemoryKind& found = find_memory_kind(kind);
  if (!found.is_on_gpu()) throw Unsupported(fmt::format("{} is no GPU's memory", found.name));
  return ask_driver(found.name, meanwhile, found.find_gpus);
}

std::shared_ptr<Gpu> open_gpu(const std::string& name, const std::function<void()>& meanwhile) {
  static OpenGpus open_gpus;
  if (auto known = open_gpus.find(name)) return known;
  const MemoryKind& kind = find_memory_kind(name);
  const std::vector<GpuInfo> gpus = find_gpus(kind.name, meanwhile);
  const auto found = std::ranges::find(gpus, name, &GpuInfo::memory);
  if (found == gpus.end()) {
    throw Unsupported(fmt::format(
        "there is no GPU {}; this process sees {}, and '{}' without a number takes the nearest",
        printable(name),
        gpus.size() == 1 ? "only " + gpus.front().memory : gpus.front().memory + " to " + gpus.back().memory,
        kind.name));
  }
  return ask_driver(kind.name, meanwhile,
                    [&kind, info = *found, number = static_cast<int>(found - gpus.begin())] {
                      return open_gpus.open(kind, info, number);
                    });
}

std::unique_ptr<Memory> allocate_on_gpu(std::shared_ptr<Gpu> gpu, size_t bytes, int node) {
  return std::make_unique<GpuMemory>(std::move(gpu), bytes, node);
}

GpuInfo describe_gpu(const std::string& kind, int number, const std::string& pci_address) {
  GpuInfo info{.memory = fmt::format("{}:{}", kind, number), .kind = "hardware"};
  if (pci_address.empty()) return info;
  // CUDA writes addresses in capitals.
  const std::string address = lower_case(pci_address);
  const std::string folder = pci_folder(address);
  info.pcie = read_link_of_card(address);
  info.bar_bytes = largest_bar(folder);
  info.driver = read_link_name(folder + "/driver");
  if (info.driver) info.driver_version = read_text(host_root() + "/sys/module/" + *info.driver + "/version");
  if (const auto node = read_number(folder + "/numa_node")) info.numa_node = static_cast<int>(*node);
  return info;
}

}  // namespace rdmabench
