#pragma once

#include <string>
#include <vector>

#include "harness/plan/plan.hpp"
#include "harness/run/coordinator.hpp"
#include "tools/doctor/gpus.hpp"
#include "tools/doctor/path_check.hpp"

namespace rdmabench::doctor {

struct ExaminedPort {
  std::string host;
  DeviceInfo info;  // with the GID that a run would use
  std::string problem;
};

struct Examination {
  std::vector<ExaminedPort> ports;
  std::vector<ExaminedGpu> gpus;      // this host's
  std::optional<std::string> memory;  // the GPU memory that was asked about
  std::string path;                   // its ends, if it was tested
  std::vector<TestMessage> messages;
  Diagnostics diagnostics;  // the worst first

  size_t count(Severity severity) const;
};

// As the axes of those names take them.
struct MemoryFlags {
  std::optional<std::string> memory;
  std::optional<std::string> peer_memory;
};

// Examines this host, and the path to the peer or, without one, through this host's NIC. Changes nothing.
// Throws UsageError for flags that name what is not there, and RunEnded on Ctrl-C.
Examination examine(CoordinatorOptions coordinator, Settings settings, const MemoryFlags& memory);

// "mlx5_0 port 1 on a (RoCE v2, 100 Gb/s, MTU 1024, GID 3 = 10.0.0.1, eth2)".
std::string settings_of(const DeviceInfo& port, const std::string& host);

}  // namespace rdmabench::doctor
