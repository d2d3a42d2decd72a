#include "simnic/server_memory.hpp"

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <map>
#include <mutex>
#include <optional>

namespace simnic {
namespace {

std::atomic<uint32_t> made_up_nodes;

class Bindings {
 public:
  // Never destroyed, like the NIC.
  static Bindings& get() {
    static auto* const bindings = new Bindings();
    return *bindings;
  }

  void bind(uint64_t start, uint64_t end, std::optional<int> node) {
    const std::lock_guard lock(mutex_);
    const std::optional<int> after = std::prev(nodes_.upper_bound(end))->second;
    nodes_.erase(nodes_.lower_bound(start), nodes_.lower_bound(end));
    nodes_[start] = node;
    nodes_[end] = after;
  }

  std::optional<int> node_at(const void* address) {
    const std::lock_guard lock(mutex_);
    return std::prev(nodes_.upper_bound(reinterpret_cast<uint64_t>(address)))->second;
  }

 private:
  std::mutex mutex_;
  std::map<uint64_t, std::optional<int>> nodes_ = {{0, std::nullopt}};  // from each address to the next
};

std::optional<uint32_t> gpu_mapped_at(uint64_t address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    uint64_t start = 0;
    uint64_t end = 0;
    uint32_t gpu = 0;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel's numbers fit
    const int fields = std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %*s %*s %*s %*s /memfd:sim-gpu:%u",
                                   &start, &end, &gpu);
    if (fields == 3 && address >= start && address < end) return gpu;
  }
  return std::nullopt;
}

}  // namespace

void make_up_numa_nodes(uint32_t count) {
  made_up_nodes = count;
}

PartId home_of(const Server& server, const void* address, uint64_t iova) {
  if (server.empty()) return no_part;
  // Requests never name a GPU's memory by an address of the CPU's, so most regions are spared the search.
  const auto start = reinterpret_cast<uint64_t>(address);
  if (const auto gpu = start == iova ? std::nullopt : gpu_mapped_at(start)) {
    // The driver numbers only those that it has.
    uint32_t number = 0;
    for (const Part& part : server) {
      if (part.kind == Part::Kind::gpu && !part.down && number++ == *gpu) return part.id;
    }
  }
  const auto node = Bindings::get().node_at(address);
  return node ? find_part(server, Part::Kind::socket, *node) : no_part;
}

}  // namespace simnic

// These two stand in for libnuma's, which only make the system call.

extern "C" long mbind(void* start, unsigned long length, int mode, const unsigned long* mask,
                      unsigned long mask_bits, unsigned flags) {
  if (simnic::made_up_nodes == 0) return syscall(SYS_mbind, start, length, mode, mask, mask_bits, flags);
  std::optional<int> node;
  if (mask && mask_bits > 0 && mask[0] != 0) node = std::countr_zero(mask[0]);
  if (node ? *node >= static_cast<int>(simnic::made_up_nodes) : mode == MPOL_BIND) return errno = EINVAL, -1;
  const auto first = reinterpret_cast<uint64_t>(start);
  simnic::Bindings::get().bind(first, first + length, node);
  return 0;
}

extern "C" long move_pages(int pid, unsigned long count, void** pages, const int* nodes, int* status,
                           int flags) {
  if (simnic::made_up_nodes == 0 || pid != 0 || nodes)
    return syscall(SYS_move_pages, pid, count, pages, nodes, status, flags);
  for (unsigned long page = 0; page < count; ++page)
    status[page] = simnic::Bindings::get().node_at(pages[page]).value_or(0);
  return 0;
}
