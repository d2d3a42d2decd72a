// Decodes the x86-64 stores that a compiler emits for 4, 8, 16 and 32 bytes, in their legacy and VEX forms.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace cards {

struct Store {
  std::array<std::byte, 32> value{};
  size_t size = 0;
  int instruction_length = 0;

  std::span<const std::byte> bytes() const { return std::span(value).first(size); }
};

// The store at the instruction pointer of a signal's context, or nothing if that is another instruction.
std::optional<Store> decode_store(const mcontext_t& machine);

}  // namespace cards
