#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <string>
#include "common/quota.hpp"

namespace rdmabench {

// Zeroed memory that is bound to a NUMA node and has every page present, ready to be registered.
class Buffer {
 public:
  // Throws Unsupported when the memory or the huge pages are not to be had.
  Buffer(size_t bytes, int node, bool huge_pages);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  size_t page_bytes() const { return page_bytes_; }

  // Where the kernel says the pages are. Nothing if it will not say (a container's seccomp policy), or if
  // they are on several nodes.
  std::optional<int> node_found() const;

 private:
  size_t page_bytes_;
  size_t size_;
  Quota quota_{Resource::memory, size_};
  std::byte* data_ = nullptr;
};

// What can be allocated without swapping; nothing if the kernel does not say.
std::optional<uint64_t> available_memory();

// Of the host whose /sys and /proc are under that root. The command reserves about 1 GiB.
bool has_free_huge_pages(const std::string& root);
std::string command_to_reserve_huge_pages(const std::string& root = "");

}  // namespace rdmabench
