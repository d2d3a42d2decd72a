#pragma once

#include <cstdint>

#include "common/units.hpp"

namespace rdmabench {

// Says when bytes fall due at a steady rate. Times count from the start, so lateness does not add up. After
// a stall it lets through at once one part and what fell due in `catch_up`, and forgets the rest.
class Pacer {
 public:
  Pacer(double bits_per_second, Duration catch_up);

  // When the last of so many more bytes falls due.
  Duration due(uint64_t bytes) const;
  // How many more fall due by then.
  uint64_t bytes_by(Duration time) const;

  void spend(uint64_t bytes, Duration now);

 private:
  double ns_per_byte_;
  Duration catch_up_;
  Duration origin_{};   // moves on by what stalls have cost
  uint64_t spent_ = 0;  // since then
};

}  // namespace rdmabench
