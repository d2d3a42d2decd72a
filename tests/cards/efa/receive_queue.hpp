// A QP's ring of RECVs. Its doorbell counts descriptors, and is ordinary memory here, since nothing is to be
// done until a message comes.
#pragma once

#include "tests/cards/efa/descriptors.hpp"
#include "tests/cards/rings.hpp"

namespace cards::efa {

class ReceiveQueue final : public ReceiveRing {
 public:
  ReceiveQueue(std::span<const ReceiveDescriptor> ring, uint32_t* doorbell)
      : ring_(ring), doorbell_(doorbell) {}

  uint16_t posted() const override;
  uint32_t available() const override;
  std::optional<Receive> take() override;
  void reset() override;

 private:
  uint16_t announced() const { return __atomic_load_n(doorbell_, __ATOMIC_ACQUIRE); }
  const ReceiveDescriptor& at(uint16_t index) const { return ring_[index % ring_.size()]; }
  uint32_t receives_between(uint16_t from, uint16_t to) const;

  std::span<const ReceiveDescriptor> ring_;
  uint32_t* doorbell_;
  uint16_t taken_ = 0;
  // Only the meter asks for posted(), and from one thread at a time.
  mutable uint16_t counted_descriptors_ = 0;
  mutable uint16_t counted_receives_ = 0;
};

}  // namespace cards::efa
