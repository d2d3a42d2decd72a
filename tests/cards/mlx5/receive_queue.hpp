// A QP's own ring of RECVs, or an SRQ, whose entries are a linked list in its ring.
#pragma once

#include "tests/cards/rings.hpp"

namespace cards::mlx5 {

class ReceiveQueue final : public ReceiveRing {
 public:
  struct Layout {
    const std::byte* ring;
    const uint32_t* record;
    uint32_t entries;
    uint32_t stride;
    bool is_shared;
  };

  ReceiveQueue(uint32_t number, const Layout& layout) : number_(number), layout_(layout) {}

  uint16_t posted() const override;
  uint32_t available() const override { return static_cast<uint16_t>(posted() - taken_); }
  std::optional<Receive> take() override;
  void reset() override;

 private:
  uint32_t number_;  // of its QP or SRQ
  Layout layout_;
  uint16_t taken_ = 0;
  uint16_t next_in_list_ = 0;
  bool has_overrun_ = false;
};

}  // namespace cards::mlx5
