#include "common/topology.hpp"

#include <fmt/format.h>
#include <numa.h>
#include <numaif.h>
#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <set>

#include <map>
#include "common/error.hpp"
#include "common/range.hpp"
#include "common/sysfs.hpp"

namespace rdmabench {
namespace {

using CpuMask = std::unique_ptr<bitmask, decltype(&numa_bitmask_free)>;

CpuMask empty_cpu_mask() {
  return {numa_allocate_cpumask(), numa_bitmask_free};
}

// Of a kernel's list like "0-3,8".
std::vector<int> numbers_in(const std::optional<std::string>& list) {
  return list && !list->empty() ? expand_cpu_list(*list) : std::vector<int>{};
}

Topology with_memory_policy(Topology topology) {
  const CpuMask mask(numa_allocate_nodemask(), numa_bitmask_free);
  int mode = MPOL_DEFAULT;
  if (get_mempolicy(&mode, mask->maskp, mask->size + 1, nullptr, 0) != 0) return topology;
  std::ranges::copy_if(topology.memory_nodes, std::back_inserter(topology.policy_nodes),
                       [&](int node) { return numa_bitmask_isbitset(mask.get(), node) != 0; });
  return topology;
}

}  // namespace

std::vector<int> allowed_cpus() {
  const CpuMask mask = empty_cpu_mask();
  numa_sched_getaffinity(0, mask.get());
  std::vector<int> cpus;
  for (int cpu = 0; cpu < static_cast<int>(mask->size); ++cpu) {
    if (numa_bitmask_isbitset(mask.get(), cpu) != 0) cpus.push_back(cpu);
  }
  return cpus;
}

// libnuma is not asked for the nodes: where a container forbids its system calls, it says that there are
// none.
Topology Topology::read(const std::string& root, const std::vector<int>& allowed_cpus) {
  const std::string system = root + "/sys/devices/system";
  std::map<int, int> nodes;
  for (const int node : numbers_in(read_text(system + "/node/online"))) {
    for (const int cpu : numbers_in(read_text(fmt::format("{}/node/node{}/cpulist", system, node))))
      nodes[cpu] = node;
  }
  Topology topology;
  for (const int cpu : allowed_cpus) {
    auto siblings =
        numbers_in(read_text(fmt::format("{}/cpu/cpu{}/topology/thread_siblings_list", system, cpu)));
    std::erase(siblings, cpu);
    topology.cpus.push_back({cpu, nodes[cpu], std::move(siblings)});
  }
  std::ranges::stable_sort(topology.cpus, {}, [&](const Cpu& cpu) {
    const auto comes_first = [&](int other) {
      return other < cpu.id && std::ranges::count(allowed_cpus, other) > 0;
    };
    return std::pair(std::ranges::count_if(cpu.siblings, comes_first),
                     cpu.id == 0 || std::ranges::count(cpu.siblings, 0) > 0);
  });
  topology.memory_nodes = numbers_in(read_text(system + "/node/has_memory"));
  if (const auto allowed = numbers_in(read_field(root + "/proc/self/status", "Mems_allowed_list"));
      !allowed.empty())
    std::erase_if(topology.memory_nodes, [&](int node) { return std::ranges::count(allowed, node) == 0; });
  if (topology.memory_nodes.empty()) topology.memory_nodes = {0};
  return topology;
}

const Topology& Topology::get() {
  static const Topology topology = with_memory_policy(read(host_root(), allowed_cpus()));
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

std::vector<int> Topology::siblings_of(int cpu) const {
  const auto found = std::ranges::find(cpus, cpu, &Cpu::id);
  return found == cpus.end() ? std::vector<int>{} : found->siblings;
}

bool Topology::has_memory_on(int node) const {
  return std::ranges::find(memory_nodes, node) != memory_nodes.end();
}

bool Topology::suits_policy(int node) const {
  return policy_nodes.empty() ? has_memory_on(node) : std::ranges::count(policy_nodes, node) > 0;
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
