#include "tests/cards/efa/mappings.hpp"

#include <sys/mman.h>

#include "tests/cards/doorbell_pages.hpp"

namespace cards::efa {
namespace {

constexpr size_t doorbells_per_page = page_size / sizeof(uint32_t);

uint32_t index_of(const Doorbell& doorbell) {
  return static_cast<uint32_t>(doorbell.kind) << 16 | doorbell.number;
}

}  // namespace

Doorbell Doorbell::at(uint32_t page, uint32_t offset) {
  const uint32_t index = page * doorbells_per_page + offset / sizeof(uint32_t);
  return {static_cast<Kind>(index >> 16), static_cast<uint16_t>(index)};
}

uint32_t Doorbell::page() const {
  return index_of(*this) / doorbells_per_page;
}

uint32_t Doorbell::offset() const {
  return index_of(*this) % doorbells_per_page * sizeof(uint32_t);
}

size_t Mappings::in_whole_pages(size_t size) {
  return (size + page_size - 1) / page_size * page_size;
}

std::byte* Mappings::offer_memory(const Context& context, size_t size) {
  size = in_whole_pages(size);
  // The kernel's rings are resident from the start.
  void* memory =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (memory == MAP_FAILED) refuse(ENOMEM, "there is no room for a ring of {} B", size);
  offers_.insert({{&context, key_of(memory)}, size});
  return static_cast<std::byte*>(memory);
}

std::byte* Mappings::offer_page_of(const Context& context, const Doorbell& doorbell) {
  auto* page = static_cast<std::byte*>(map_doorbell_page(doorbell.page()));
  // Under CARD_TIME the word is ordinary memory, and would still hold the count of the number's last owner.
  if (settings().timed) std::fill_n(page + doorbell.offset(), sizeof(uint32_t), std::byte{});
  offers_.insert({{&context, key_of(page)}, page_size});
  return page;
}

void* Mappings::take(const Context& context, uint64_t key, size_t size) {
  const auto offer = offers_.find({&context, key});
  if (offer == offers_.end() || offer->second != size)
    forbid(EINVAL, "this context was offered no mapping of {} B with the key {:#x}", size, key);
  offers_.erase(offer);
  return reinterpret_cast<void*>(key);
}

void Mappings::release_all_of(const Context& context) {
  std::erase_if(offers_, [&](const auto& offer) {
    const auto [owner, key] = offer.first;
    void* memory = reinterpret_cast<void*>(key);
    if (owner == &context && !is_doorbell_address(memory)) munmap(memory, offer.second);
    return owner == &context;
  });
}

}  // namespace cards::efa
