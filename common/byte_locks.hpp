#pragma once

#include <cstdint>
#include <string>

#include "common/descriptor.hpp"

namespace rdmabench {

// Read locks on single bytes of a file that the kernel offers to everyone. So nothing is written, any user
// can take one, and they go however the process ends. Without the file there are no locks.
class ByteLocks {
 public:
  explicit ByteLocks(const std::string& file);

  void lock(int64_t byte) const;
  void unlock(int64_t byte) const;
  // Whether any other holder, in this process or another, has a byte of [first, end).
  bool others_hold(int64_t first, int64_t end) const;

 private:
  Descriptor file_;
};

}  // namespace rdmabench
