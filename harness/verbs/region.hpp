#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "harness/memory/memory.hpp"
#include "harness/verbs/handles.hpp"
#include "harness/verbs/locked_memory.hpp"

namespace rdmabench {

class FlushingRead;
class ThreadContext;

// How a request names a region: by the address of its first slot, and a local or remote key for each of its
// registrations.
struct RegionName {
  uint64_t address = 0;
  std::vector<uint32_t> keys = {0};

  uint32_t key() const { return keys.at(0); }
};

struct RegionSpec {
  uint64_t slots = 1;
  uint64_t stride = 64;
  unsigned access = IBV_ACCESS_LOCAL_WRITE;
  uint64_t align = 64;
  uint64_t offset = 0;    // of the first slot from that alignment
  uint64_t headroom = 0;  // bytes before the first slot
  uint64_t tailroom = 0;  // bytes after the last slot
  // MRs, with as many slots in each and the rest in the last. More of them than slots take the slots in turn,
  // and 0 leaves the memory unregistered.
  uint64_t registrations = 1;
  std::optional<uint64_t> registered_bytes;  // from the first slot on, in place of all the pages
  bool is_payload = false;                   // and so in the context's memory, not in the host's
  std::shared_ptr<Memory> shared;  // from allocate(), if several regions are to lie on the same memory

  // These throw Unsupported.
  uint64_t bytes() const;
  std::shared_ptr<Memory> allocate(const ThreadContext& context, int node) const;
};

// Registered memory, cut into equal slots.
class Region {
 public:
  // Throws Unsupported when memory is short, and otherwise Failure.
  Region(const ThreadContext& context, const RegionSpec& spec, bool is_inbox = false);
  ~Region();

  // A slot as the CPU reaches it, and as the NIC does.
  std::byte* slot(uint64_t index) const { return first_for_cpu_ + index * stride_; }
  uint64_t address(uint64_t index) const { return first_address_ + index * stride_; }
  uint32_t local_key() const { return registrations_.front()->lkey; }
  RegionName name(uint32_t ibv_mr::* key) const;
  const Memory& memory() const { return *memory_; }

  // Where the CPU may not touch the memory, slot() points into a staging buffer on the host. These copy that
  // buffer, or a part of it, to the memory and back, after the writes that the NIC has completed have landed.
  // For other memory they do nothing.
  void upload(std::span<const std::byte> part = {}) const;
  void download(std::span<std::byte> part = {}) const;
  bool is_staged() const { return staging_ != nullptr; }

 private:
  void flush() const;

  const ThreadContext& context_;
  bool is_inbox_;
  std::shared_ptr<Memory> memory_;
  std::unique_ptr<Memory> staging_;
  uint64_t first_address_;
  std::byte* first_for_cpu_;
  uint64_t stride_;
  std::vector<MrHandle> registrations_;
  mutable std::unique_ptr<FlushingRead> flushing_read_;  // made on first use
};

// These take null for a region that an end does not have.
inline RegionName local_name(const Region* region) {
  return region == nullptr ? RegionName{} : region->name(&ibv_mr::lkey);
}
inline RegionName remote_name(const Region* region) {
  return region == nullptr ? RegionName{} : region->name(&ibv_mr::rkey);
}

// The soft limits on locked memory and files are often far below the hard ones, and a process may raise them.
void raise_resource_limits();

}  // namespace rdmabench
