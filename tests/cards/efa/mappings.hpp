// What a program may map from its device file. A key is the address, and the program gets the very pages
// that the card uses. It unmaps them after it has destroyed their queue.
#pragma once

#include "tests/cards/objects.hpp"

namespace cards::efa {

// Each queue has a word of its own on the doorbell pages, so that the address says whose doorbell rang.
struct Doorbell {
  enum class Kind : uint8_t { send_queue, cq };

  static Doorbell at(uint32_t page, uint32_t offset);
  uint32_t page() const;
  uint32_t offset() const;

  Kind kind;
  uint16_t number;
};

class Mappings {
 public:
  static uint64_t key_of(const void* memory) { return reinterpret_cast<uintptr_t>(memory); }
  static size_t in_whole_pages(size_t size);

  // These three may throw a Refusal.
  std::byte* offer_memory(const Context& context, size_t size);
  std::byte* offer_page_of(const Context& context, const Doorbell& doorbell);
  void* take(const Context& context, uint64_t key, size_t size);
  // Frees what the program never mapped.
  void release_all_of(const Context& context);

 private:
  std::multimap<std::pair<const Context*, uint64_t>, size_t> offers_;
};

}  // namespace cards::efa
