// Which part of the made-up server holds some memory.
#pragma once

#include "simnic/server.hpp"

namespace simnic {

// From now on, mbind() and move_pages() know this many made-up NUMA nodes. With 0 they are the kernel's.
void make_up_numa_nodes(uint32_t count);

// The GPU whose memfd is mapped at `address`, or the socket that it was bound to, or no part.
PartId home_of(const Server& server, const void* address, uint64_t iova);

}  // namespace simnic
