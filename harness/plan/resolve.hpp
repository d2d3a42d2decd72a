#pragma once

#include <vector>

#include "harness/plan/plan.hpp"
#include "harness/verbs/capabilities.hpp"

namespace rdmabench {

// Where the clients of a server run.
struct ClientHosts {
  int64_t ranks = 1;
  int64_t cpus = 1;            // that fall to each of them, for each port
  bool beside_server = false;  // on its machine, so that it takes some of those
};

// The values in force for a point on these ports: each "auto" is worked out, and what does not apply is left
// out. A value that was asked for is never changed: where it cannot work, this throws Unsupported.
// The NUMA axes are settled with the threads' placement.
Params resolve(const Point& point, const Settings& settings, const std::vector<Capabilities>& ports,
               const ClientHosts& clients = {});

// The values in force for the background flows of a point that has some.
Params resolve_background(const Params& foreground, const Settings& settings,
                          const std::vector<Capabilities>& ports);

// The same for the small READs that are timed beside a pattern.
Params resolve_probe(const Params& foreground, const Settings& settings,
                     const std::vector<Capabilities>& ports);

// The inline limit that "auto" stands for, if the device has as much. Up to here mlx5 can still write a whole
// WRITE request to the NIC from the CPU.
constexpr int64_t default_inline_bytes = 220;

}  // namespace rdmabench
