#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/buffer.hpp"
#include "harness/verbs/handles.hpp"
#include "harness/verbs/locked_memory.hpp"

namespace rdmabench {

class ThreadContext;

// How a request names a region: by the address of its first slot, and a local or remote key for each of its
// registrations.
struct RegionName {
  uint64_t address = 0;
  std::vector<uint32_t> keys = {0};

  uint32_t key() const { return keys.at(0); }
};

constexpr uint64_t control_stride = 64;

struct RegionShape {
  uint64_t slots = 1;
  uint64_t stride = 64;
  uint64_t align = 64;
  uint64_t offset = 0;
  uint64_t headroom = 0;  // before the first slot
  bool huge_pages = false;
  uint64_t registrations = 1;  // each of as many whole slots
  uint64_t tailroom = 0;       // after the last slot, in the last registration
};

// Registered memory, cut into equal slots.
class Region {
 public:
  // Throws Unsupported when memory is short, else Failure.
  Region(const ThreadContext& domain, const RegionShape& shape, unsigned access);

  std::byte* slot(uint64_t index) const { return first_ + index * stride_; }
  uint64_t address(uint64_t index) const { return reinterpret_cast<uint64_t>(slot(index)); }
  uint32_t local_key() const { return registrations_.front()->lkey; }
  RegionName name(uint32_t ibv_mr::* key) const;
  const Buffer& buffer() const { return buffer_; }

 private:
  Buffer buffer_;
  std::byte* first_;
  uint64_t stride_;
  std::vector<RegionHandle> registrations_;
};

// These take null for a region that an end does not have.
inline RegionName local_name(const Region* region) {
  return region == nullptr ? RegionName{} : region->name(&ibv_mr::lkey);
}
inline RegionName remote_name(const Region* region) {
  return region == nullptr ? RegionName{} : region->name(&ibv_mr::rkey);
}

// Null, with errno set, if the device refuses.
RegionHandle try_to_register(ibv_pd* domain, std::byte* start, size_t bytes, unsigned access);

// Throws Unsupported when the limit on locked memory is reached, else Failure.
RegionHandle register_memory(ibv_pd* domain, std::byte* start, size_t bytes, unsigned access);

// The soft limit is often far below the hard one, and is the process's own to raise.
void raise_resource_limits();

}  // namespace rdmabench
