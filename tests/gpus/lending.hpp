// How GPU memory reaches the emulated card: as a dma-buf, or through the peer-memory module.
#pragma once

#include "tests/gpus/gpu.hpp"

namespace gpus {

// It does nothing in a process that is not on the card.
void lend_to_card();

// A descriptor for that part of the allocation's block, or -1. Only the card can use it.
int export_dma_buf(const std::shared_ptr<Allocation>& allocation, uint64_t offset, uint64_t length,
                   bool is_mapped_for_pcie);

}  // namespace gpus
