#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace rdmabench {

struct PcieLink {
  double gigatransfers = 0;
  uint64_t lanes = 0;

  // From the kernel's words, such as "16.0 GT/s PCIe". Nothing for a virtual function, which shows "Unknown",
  // or a width of 0 or 255.
  static std::optional<PcieLink> of(const std::optional<std::string>& speed, std::optional<uint64_t> width);

  // After line coding, but before the packets' headers.
  double bits_per_second() const;
  std::string text() const;
};

}  // namespace rdmabench
