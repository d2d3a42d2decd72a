#pragma once

#include "harness/verbs/capabilities.hpp"

namespace rdmabench {

inline Capabilities ample_port() {
  constexpr int64_t plenty = 1 << 20;
  return {.name = "nic0",
          .protocol = "infiniband",
          .max_inline = {{"rc", 256}, {"uc", 256}, {"ud", 256}},
          .mtu = 4096,
          .max_message = int64_t{1} << 31,
          .max_qps = plenty,
          .max_depth = plenty,
          .max_cq_entries = plenty,
          .max_srq_depth = plenty,
          .max_reads_sent = 16,
          .max_reads_served = 16,
          .max_sges = 30,
          .max_regions = plenty,
          .link_bits_per_second = 100'000'000'000,
          .atomics = true};
}

}  // namespace rdmabench
