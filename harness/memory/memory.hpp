#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/host.hpp"
#include "common/quota.hpp"

namespace rdmabench {

class Gpu;

// ibv_reg_mr, with any access flags. Returns null with errno set if the device refuses.
ibv_mr* register_pages(ibv_pd* pd, std::byte* start, size_t bytes, unsigned access);

// One allocation: zeroed, with every page present, and counted against an agent's cap.
class Memory {
 public:
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  virtual ~Memory() = default;

  // The address that work requests use. It starts a page.
  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  size_t page_bytes() const { return page_bytes_; }
  int node() const { return node_; }  // the NUMA node that was asked for

  // The node on which the kernel says the pages are; none if it will not say, or if they are on several.
  virtual std::optional<int> node_found() const { return std::nullopt; }

  // Null for the host's memory.
  virtual Gpu* gpu() const { return nullptr; }

  // The payload check uses these where the CPU may not touch the memory.
  virtual void copy_in(size_t offset, const std::byte* host, size_t bytes);
  virtual void copy_out(size_t offset, std::byte* host, size_t bytes) const;

 protected:
  // Rounds the size up to whole pages. The derived class allocates them, and sets `data_`.
  Memory(size_t bytes, size_t page_bytes, int node);

  std::byte* data_ = nullptr;

 private:
  size_t page_bytes_;
  size_t size_;
  int node_;
  Quota quota_{Resource::memory, size_};
};

// A value of --memory: where the payload buffers are.
struct MemoryKind {
  std::string name;
  // Throws Unsupported when the memory is not to be had.
  std::unique_ptr<Memory> (*allocate)(size_t bytes, int node) = nullptr;
  // If not, nothing is inlined, and a point whose loop touches the payload is skipped.
  bool cpu_accessible = true;
  // Its pages come out of the host's free memory, which a plan must not exceed.
  bool takes_free_memory = false;
  bool has_own_flag = false;  // which chooses it, in place of --memory

  // A GPU's memory has these in place of `allocate`. They throw Unsupported.
  std::vector<GpuInfo> (*find_gpus)() = nullptr;
  std::unique_ptr<Gpu> (*open_gpu)(const GpuInfo& info, int number) = nullptr;

  bool is_on_gpu() const { return find_gpus != nullptr; }
};

// The file of a kind of memory defines one of these.
struct RegisterMemory {
  explicit RegisterMemory(MemoryKind kind);
};

const std::map<std::string, MemoryKind>& all_memory_kinds();

// Takes a kind's name, or a GPU's like "cuda:3". Throws Failure, since only a peer of another version can
// name one that is missing.
const MemoryKind& find_memory_kind(const std::string& name);

// Takes the same names, but a GPU's must have its number. Throws Unsupported when the memory is not to be
// had.
std::unique_ptr<Memory> allocate_memory(const std::string& name, size_t bytes, int node);

}  // namespace rdmabench
