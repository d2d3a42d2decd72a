// How often each instruction ran, and the meter's report of that.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace cards {

class InstructionTally {
 public:
  // It allocates nothing, since the thread may have been stopped inside malloc.
  void add(const uint8_t* instruction);
  // Prints the counts for each request, and writes the file of CARD_SITES.
  void report(uint64_t requests) const;

 private:
  struct Site {
    const uint8_t* instruction = nullptr;
    uint64_t runs = 0;
  };

  static constexpr int hash_bits = 16;

  std::array<Site, size_t{1} << hash_bits> sites_{};
  size_t sites_used_ = 0;
  const uint8_t* previous_ = nullptr;
};

}  // namespace cards
