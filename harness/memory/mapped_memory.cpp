#include "harness/memory/mapped_memory.hpp"

#include <numaif.h>
#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <climits>
#include <future>
#include <vector>

#include "common/topology.hpp"

namespace rdmabench {
namespace {

bool bind_to_node(void* start, size_t bytes, int node) {
  constexpr size_t word_bits = sizeof(unsigned long) * CHAR_BIT;
  std::vector<unsigned long> mask(node / word_bits + 2);
  mask[node / word_bits] = 1UL << (node % word_bits);
  return mbind(start, bytes, MPOL_BIND, mask.data(), mask.size() * word_bits, 0) == 0;
}

}  // namespace

MappedMemory::~MappedMemory() {
  if (data_ != nullptr) munmap(data_, size());
}

bool MappedMemory::map(int more_flags) {
  void* start =
      mmap(nullptr, size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | more_flags, -1, 0);
  if (start != MAP_FAILED) data_ = static_cast<std::byte*>(start);
  return data_ != nullptr;
}

void MappedMemory::populate(const std::function<void()>& fault_in) const {
  if (bind_to_node(data_, size(), node())) return fault_in();
  // Containers forbid binding, but a page still comes from the node of the CPU that first touches it.
  const Topology& topology = Topology::get();
  const std::vector<int> cpus = topology.cpus_on(node());
  if (cpus.empty() || topology.node_of(sched_getcpu()) == node()) return fault_in();
  std::async(std::launch::async, [&] {
    pin_this_thread(cpus.back());
    fault_in();
  }).get();
}

std::optional<int> MappedMemory::node_found() const {
  constexpr size_t most_pages_asked = 1024;
  const size_t stride = (size() / page_bytes() + most_pages_asked - 1) / most_pages_asked * page_bytes();
  std::vector<void*> pages;
  for (size_t offset = 0; offset < size(); offset += stride) pages.push_back(data_ + offset);
  std::vector<int> nodes(pages.size());
  if (move_pages(0, pages.size(), pages.data(), nullptr, nodes.data(), 0) != 0) return std::nullopt;
  const auto [lowest, highest] = std::ranges::minmax(nodes);
  if (lowest < 0 || lowest != highest) return std::nullopt;
  return lowest;
}

}  // namespace rdmabench
