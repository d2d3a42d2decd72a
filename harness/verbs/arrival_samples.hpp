#pragma once

#include <cstdint>

#include "harness/verbs/slot_layout.hpp"

namespace rdmabench {

// A UC WRITE gives its target no completion, so only memory can show that it arrived. Some of a phase's
// WRITEs therefore go to places whose last bytes nothing else writes: each of the first few thousand, then
// one in 4, one in 16 and so on. A large one ends a little below the one before it, so each costs a cache
// line and not a whole message. All of this is for one QP.
class ArrivalSamples {
 public:
  // `messages` is more than the QP can send in the phase.
  ArrivalSamples(const SlotLayout& layout, uint64_t align, double messages);

  // One message stands for the messages [first, first + count) of its phase.
  struct Sample {
    uint64_t message;
    uint64_t first;
    uint64_t count;
  };

  uint64_t size() const { return per_stage_ * stages_; }
  Sample at(uint64_t index) const;
  uint64_t offset_of(uint64_t index) const;
  uint64_t bytes() const { return columns_ * column_bytes_; }
  // If not, only a sample's last bytes are its own.
  bool stay_whole() const { return stay_whole_; }

 private:
  uint64_t step_;
  uint64_t per_stage_;
  uint64_t first_interval_;
  uint64_t stages_ = 0;
  uint64_t columns_;
  uint64_t column_bytes_;
  bool stay_whole_;
};

}  // namespace rdmabench
