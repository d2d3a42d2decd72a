#pragma once

#include <cstdint>

namespace rdmabench {

// What a thread's queues take at its end.
struct Footprint {
  uint64_t qps = 0;
  int64_t bytes = 0;  // of host memory in this process; the kernel's and the NIC's cannot be seen from here
};

// The process's heap in use and its readable shared mappings, which is where providers keep their queues. Its
// rise is one thread's only while no other allocates.
int64_t bytes_for_queues();

}  // namespace rdmabench
