#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/byte_locks.hpp"

namespace rdmabench {

// Shows other runs on this host that a port is being measured, and notices theirs. It locks the byte at the
// run's mark in a file that the port has in sysfs, so the ranks of one run do not see each other.
class PortClaim {
 public:
  PortClaim(const std::string& file, uint64_t run_mark, std::string port_name);

  // A warning, if another run had the port when this claim was made, or has it now.
  std::optional<std::string> overlap() const;

 private:
  bool is_shared() const;

  ByteLocks locks_;
  int64_t byte_;
  std::string port_name_;
  bool was_shared_ = false;
};

// Random, and the same for the life of this process.
uint64_t mark_of_this_leader();

}  // namespace rdmabench
