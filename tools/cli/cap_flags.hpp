#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/units.hpp"
#include "tools/cli/flags.hpp"

namespace rdmabench {

// What an agent's operator lets a run take.
struct CapFlags {
  std::optional<uint64_t> memory;
  uint64_t qps = 131'072;
  uint64_t threads = 1024;
  Duration time = std::chrono::hours(24);

  void add_to(Flags& flags);

  // Puts all but the time in force for this process, and describes them all.
  std::string apply() const;
};

}  // namespace rdmabench
