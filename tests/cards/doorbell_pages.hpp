// Doorbell pages are mapped without access. So each store to one faults, and the handler decodes the store
// and runs the card on the spot. The card sees every byte, needs no core of its own, and has completed a
// request before the program polls for it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cards {

constexpr size_t page_size = 4096;
constexpr uint32_t doorbell_page_count = 16384;

// The address that the program gets for that page. The caller holds a CardLock.
void* map_doorbell_page(uint32_t page);
bool is_doorbell_address(const void* address);

}  // namespace cards
