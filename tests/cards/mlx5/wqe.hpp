// The layout of a send WQE.
#pragma once

#include "tests/cards/rings.hpp"

namespace cards::mlx5 {

// The first 8 bytes of a WQE, which are also what a doorbell carries.
struct WqeHead {
  explicit WqeHead(Bytes bytes);

  // A malformed WQE of no segments still takes a block.
  uint32_t blocks() const { return size == 0 ? 1 : (size + 63) / 64; }
  bool operator==(const WqeHead&) const = default;

  uint8_t opcode_modifier;
  uint16_t index;
  uint8_t opcode;
  uint32_t qp_number;
  uint32_t size;
};

Segment read_data_segment(Bytes bytes);

// Fills in the request, or its `flaw`. Its inline segments point into the WQE.
void parse_wqe(Bytes wqe, Service service, const Port& port, Request& request);

}  // namespace cards::mlx5
