#pragma once

#include <endian.h>

#include <cstdint>

namespace cards::mlx5 {

// A doorbell record is a big-endian counter in the program's memory, which another thread may be writing.
inline uint32_t read_record(const uint32_t* record) {
  return be32toh(__atomic_load_n(record, __ATOMIC_ACQUIRE));
}

}  // namespace cards::mlx5
