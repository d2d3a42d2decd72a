#include "harness/verbs/footprint.hpp"

#include <dlfcn.h>

#include <array>
#include <fstream>
#include <limits>
#include <string>

namespace rdmabench {

namespace {

// struct mallinfo2, which came with glibc 2.33. The older mallinfo's counts wrap at 4 GiB.
struct HeapUsage {
  size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
};

// glibc counts the freed chunks in a thread's cache as in use, and aligning a queue leaves such chunks. When
// the cache is full, it adds the same to every reading.
void fill_thread_cache() {
  constexpr size_t smallest = 24, largest = 1032, step = 16, chunks_of_a_size = 7;
  for (size_t bytes = smallest; bytes <= largest; bytes += step) {
    std::array<void*, chunks_of_a_size> chunks{};
    for (void*& chunk : chunks) chunk = ::operator new(bytes);
    for (void* chunk : chunks) ::operator delete(chunk);
  }
}

}  // namespace

int64_t bytes_for_queues() {
  static auto* const heap_usage = reinterpret_cast<HeapUsage (*)()>(dlsym(RTLD_DEFAULT, "mallinfo2"));
  if (heap_usage == nullptr) return 0;
  fill_thread_cache();
  const HeapUsage heap = heap_usage();
  uint64_t bytes = heap.uordblks + heap.hblkhd;
  std::ifstream mappings("/proc/self/maps");
  uint64_t start = 0;
  uint64_t end = 0;
  char dash = 0;
  for (std::string rights; mappings >> std::hex >> start >> dash >> end >> rights;) {
    // One that cannot be read is the NIC's own memory: a doorbell page, or an EFA's send queue.
    if (rights.starts_with('r') && rights.ends_with('s')) bytes += end - start;
    mappings.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return static_cast<int64_t>(bytes);
}

}  // namespace rdmabench
