#include "common/topology.hpp"

#include <fmt/format.h>
#include <numa.h>
#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <set>
#include <tuple>

#include "common/error.hpp"
#include "common/range.hpp"
#include "common/sysfs.hpp"

namespace rdmabench {
namespace {

using CpuMask = std::unique_ptr<bitmask, decltype(&numa_bitmask_free)>;

CpuMask empty_cpu_mask() {
  return {numa_allocate_cpumask(), numa_bitmask_free};
}

int first_thread_of_core(int cpu) {
  const auto siblings =
      read_text(fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
  return siblings ? expand_cpu_list(*siblings).front() : cpu;
}

Topology discover() {
  const bool has_numa = numa_available() >= 0;
  const CpuMask allowed = empty_cpu_mask();
  numa_sched_getaffinity(0, allowed.get());

  std::vector<std::tuple<bool, bool, int>> ranked;
  for (int cpu = 0; cpu < static_cast<int>(allowed->size); ++cpu) {
    if (numa_bitmask_isbitset(allowed.get(), cpu) == 0) continue;
    const int core = first_thread_of_core(cpu);
    ranked.emplace_back(core != cpu, core == 0, cpu);
  }
  std::ranges::sort(ranked);

  Topology topology;
  for (const auto& [is_sibling, on_first_core, cpu] : ranked) {
    topology.cpus.push_back({cpu, has_numa ? std::max(numa_node_of_cpu(cpu), 0) : 0});
  }
  for (int node = 0; has_numa && node <= numa_max_node(); ++node) {
    if (numa_bitmask_isbitset(numa_all_nodes_ptr, node) != 0) topology.memory_nodes.push_back(node);
  }
  if (topology.memory_nodes.empty()) topology.memory_nodes = {0};
  return topology;
}

}  // namespace

const Topology& Topology::get() {
  static const Topology topology = discover();
  return topology;
}

std::vector<int> Topology::cpu_nodes() const {
  std::set<int> nodes;
  for (const Cpu& cpu : cpus) nodes.insert(cpu.node);
  return {nodes.begin(), nodes.end()};
}

std::vector<int> Topology::cpus_on(std::optional<int> node) const {
  std::vector<int> ids;
  for (const Cpu& cpu : cpus) {
    if (!node || cpu.node == *node) ids.push_back(cpu.id);
  }
  return ids;
}

std::optional<int> Topology::node_of(int cpu) const {
  const auto found = std::ranges::find(cpus, cpu, &Cpu::id);
  if (found == cpus.end()) return std::nullopt;
  return found->node;
}

bool Topology::has_memory_on(int node) const {
  return std::ranges::find(memory_nodes, node) != memory_nodes.end();
}

void pin_this_thread(int cpu) {
  const CpuMask mask = empty_cpu_mask();
  numa_bitmask_setbit(mask.get(), cpu);
  if (numa_sched_setaffinity(0, mask.get()) != 0) {
    throw Failure(
        fmt::format("cannot pin a thread to CPU {}: {}; choose others with --cpus", cpu, error_text(errno)));
  }
}

}  // namespace rdmabench
