#pragma once

// The order that a NIC needs of the CPU's loads and stores. Each barrier is the instruction that rdma-core
// uses for the rule named beside it, at the same place.

#include <cstdint>

#if defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace rdmabench::mlx5 {

// A WQE is made of 16-byte segments, and takes whole 64-byte blocks of the send queue.
using Segment [[gnu::vector_size(16), gnu::may_alias]] = uint64_t;
struct alignas(64) [[gnu::may_alias]] Block {
  Segment first, second, third, fourth;
};

#if defined(__x86_64__) || defined(__aarch64__)
constexpr bool has_barriers = true;
#else
constexpr bool has_barriers = false;
#endif

// udma_to_device_barrier: the NIC sees a WQE before the doorbell record that announces it.
inline void order_stores_to_memory() {
#if defined(__aarch64__)
  asm volatile("dmb oshst" ::: "memory");
#else
  asm volatile("" ::: "memory");
#endif
}

// udma_from_device_barrier: a CQE, and the payload that it announces, are read after its owner bit.
inline void order_loads_from_memory() {
#if defined(__aarch64__)
  asm volatile("dmb oshld" ::: "memory");
#elif defined(__x86_64__)
  asm volatile("lfence" ::: "memory");
#endif
}

// mmio_wc_start and mmio_flush_writes: a write-combined store is ordered only by this. Before the doorbell it
// keeps the record ahead, and after it, it sends the doorbell on its way.
inline void flush_write_combining() {
#if defined(__aarch64__)
  asm volatile("dsb st" ::: "memory");
#elif defined(__x86_64__)
  asm volatile("sfence" ::: "memory");
#endif
}

// mmio_memcpy_x64: in rising order, so that the stores combine into one PCIe write.
inline void write_to_register(uintptr_t address, const Block& block) {
#if defined(__aarch64__)
  vst4q_u64(reinterpret_cast<uint64_t*>(address), vld4q_u64(reinterpret_cast<const uint64_t*>(&block)));
  asm volatile("" ::: "memory");
#else
  auto* segments = reinterpret_cast<volatile Segment*>(address);
  segments[0] = block.first;
  segments[1] = block.second;
  segments[2] = block.third;
  segments[3] = block.fourth;
#endif
}

}  // namespace rdmabench::mlx5
