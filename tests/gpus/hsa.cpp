// libhsa-runtime64.so.1, which HIP starts.

#include "tests/gpus/lending.hpp"
#include "tests/gpus/libraries.hpp"

namespace gpus::hsa {

// The dma-buf is the whole block that the allocation lies in.
Result export_range(const void* address, size_t size, int* descriptor, uint64_t* offset) {
  constexpr const char* call = "hsa_amd_portable_export_dmabuf";
  const std::lock_guard lock(driver_mutex());
  if (amd().initialized_in == 0) {
    broken_rule("{}: the runtime has not been started", call);
    return not_initialized;
  }
  if (address == nullptr || descriptor == nullptr || offset == nullptr) return invalid_argument;
  const auto start = reinterpret_cast<uintptr_t>(address);
  const std::shared_ptr<Allocation> allocation = amd().find(call, start, size);
  if (!allocation) return invalid_allocation;
  if (!settings().dma_buf) return invalid_agent;
  const int exported = export_dma_buf(allocation, 0, allocation->block_size(), true);
  if (exported < 0) return out_of_resources;
  *descriptor = exported;
  *offset = start - allocation->block();
  return success;
}

}  // namespace gpus::hsa
