#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "common/units.hpp"

namespace rdmabench {

// The function whose result a function-shipping client needs. Every byte of its input decides its output,
// which is the same on any host. It then goes on hashing the input, for as many rounds as make up the time
// asked for.
class ShippedFunction {
 public:
  // Times itself on this thread, with these buffers.
  void calibrate(std::span<const std::byte> input, std::span<std::byte> output, Duration wanted);

  void operator()(std::span<const std::byte> input, std::span<std::byte> output) const;

  // How long a call took once it was calibrated.
  Duration time() const { return time_; }

 private:
  Duration time_one_call(std::span<const std::byte> input, std::span<std::byte> output) const;

  uint64_t rounds_ = 0;
  Duration time_{};
  Duration driven_time_{};  // on a driven clock work takes no time, so the function waits in its place
};

}  // namespace rdmabench
