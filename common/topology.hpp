#pragma once

#include <optional>
#include <string>
#include <vector>

namespace rdmabench {

// The CPUs and memory that this process may use, as they were when it started.
struct Topology {
  struct Cpu {
    int id = 0;
    int node = 0;
    std::vector<int> siblings;  // the other hardware threads of its core
  };

  // Best first: one thread of each core before any sibling, and the core of CPU 0, which takes most
  // interrupts, after the other cores.
  std::vector<Cpu> cpus;
  std::vector<int> memory_nodes;
  std::vector<int> policy_nodes;  // those of them that numactl --membind or --preferred names

  static const Topology& get();
  // From /sys and /proc under that root.
  static Topology read(const std::string& root, const std::vector<int>& allowed_cpus);

  std::vector<int> cpu_nodes() const;
  std::vector<int> cpus_on(std::optional<int> node) const;  // all of them without a node
  std::optional<int> node_of(int cpu) const;
  std::vector<int> siblings_of(int cpu) const;
  bool has_memory_on(int node) const;
  // Whether buffers may go there without being asked to.
  bool suits_policy(int node) const;
};

// Those of the calling thread.
std::vector<int> allowed_cpus();

// Throws Failure.
void pin_this_thread(int cpu);

}  // namespace rdmabench
