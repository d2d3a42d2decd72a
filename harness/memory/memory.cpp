#include "harness/memory/memory.hpp"

#include <algorithm>

#include "common/error.hpp"
#include "harness/memory/gpu.hpp"

namespace rdmabench {
namespace {

std::map<std::string, MemoryKind>& memory_registry() {
  static std::map<std::string, MemoryKind> kinds;
  return kinds;
}

}  // namespace

ibv_mr* register_pages(ibv_pd* pd, std::byte* start, size_t bytes, unsigned access) {
  // The macro ibv_reg_mr would pick the newer entry point for any flags that are not constant.
  return (access & IBV_ACCESS_OPTIONAL_RANGE) != 0
             ? ibv_reg_mr_iova2(pd, start, bytes, reinterpret_cast<uint64_t>(start), access)
             : (ibv_reg_mr)(pd, start, bytes, static_cast<int>(access));
}

Memory::Memory(size_t bytes, size_t page_bytes, int node)
    : page_bytes_(page_bytes),
      size_((std::max<size_t>(bytes, 1) + page_bytes - 1) / page_bytes * page_bytes),
      node_(node) {}

void Memory::copy_in(size_t offset, const std::byte* host, size_t bytes) {
  std::copy_n(host, bytes, data_ + offset);
}

void Memory::copy_out(size_t offset, std::byte* host, size_t bytes) const {
  std::copy_n(data_ + offset, bytes, host);
}

RegisterMemory::RegisterMemory(MemoryKind kind) {
  const std::string name = kind.name;
  memory_registry().emplace(name, std::move(kind));
}

const std::map<std::string, MemoryKind>& all_memory_kinds() {
  return memory_registry();
}

const MemoryKind& find_memory_kind(const std::string& name) {
  const auto found = all_memory_kinds().find(name.substr(0, name.find(':')));
  if (found != all_memory_kinds().end()) return found->second;
  throw Failure("there is no memory '" + printable(name) + "' here; run the same version at both ends");
}

std::unique_ptr<Memory> allocate_memory(const std::string& name, size_t bytes, int node) {
  const MemoryKind& kind = find_memory_kind(name);
  return kind.is_on_gpu() ? allocate_on_gpu(open_gpu(name), bytes, node) : kind.allocate(bytes, node);
}

}  // namespace rdmabench
