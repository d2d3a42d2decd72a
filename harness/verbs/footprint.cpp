#include "harness/verbs/footprint.hpp"

#include <malloc.h>

#include <fstream>
#include <limits>
#include <string>

namespace rdmabench {

int64_t bytes_for_queues() {
  const struct mallinfo2 heap = mallinfo2();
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
