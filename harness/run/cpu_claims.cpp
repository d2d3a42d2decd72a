#include "harness/run/cpu_claims.hpp"

#include <algorithm>
#include <thread>
#include <tuple>
#include <utility>

namespace rdmabench {
namespace {

// Each CPU has this many bytes to lock, and a run takes the one at its mark.
constexpr int64_t marks_per_cpu = int64_t{1} << 40;
// What a claim on a CPU counts for beside those on its siblings.
constexpr int itself = 100;

}  // namespace

// Containers with a network of their own have their own sysfs, but share the host's user namespace. Those
// with a user namespace of their own, as on HPC systems, are given the host's sysfs.
CpuClaims::CpuClaims(Topology topology, uint64_t run_mark, const std::string& root)
    : topology_(std::move(topology)),
      mark_(static_cast<int64_t>(run_mark % marks_per_cpu)),
      files_{ByteLocks(root + "/sys/devices/system/cpu/online"), ByteLocks(root + "/proc/self/ns/user")} {}

int64_t CpuClaims::byte_of(int cpu) const {
  return cpu * marks_per_cpu + mark_;
}

CpuClaims::Holders CpuClaims::holders_of(int cpu) const {
  Holders holders{.this_run = held_.contains(cpu)};
  const int64_t own = byte_of(cpu);
  for (const ByteLocks& file : files_) {
    if (!file.others_hold(own - mark_, own - mark_ + marks_per_cpu)) continue;
    holders.this_run |= file.others_hold(own, own + 1);
    holders.other_run |=
        file.others_hold(own - mark_, own) || file.others_hold(own + 1, own - mark_ + marks_per_cpu);
  }
  return holders;
}

int CpuClaims::held_threads_of_core(int cpu) const {
  const auto is_held = [this](int thread) {
    const Holders holders = holders_of(thread);
    return holders.this_run || holders.other_run;
  };
  return (is_held(cpu) ? itself : 0) +
         static_cast<int>(std::ranges::count_if(topology_.siblings_of(cpu), is_held));
}

// In the order of preference among equals.
std::vector<int> CpuClaims::within_reach(int planned, Leeway leeway) const {
  if (leeway == Leeway::none) return {planned};
  const auto node = topology_.node_of(planned);
  std::vector<int> cpus = topology_.cpus_on(leeway == Leeway::any_node ? std::nullopt : node);
  const int last = last_choice_.contains(planned) ? last_choice_.at(planned) : planned;
  std::ranges::stable_sort(cpus, {}, [&](int cpu) {
    return std::tuple(topology_.node_of(cpu) != node, cpu != last, cpu != planned);
  });
  return cpus;
}

int CpuClaims::best_to_claim(int planned, Leeway leeway, const std::set<int>& busy) const {
  using Cost = std::tuple<bool, bool, bool>;
  int best = planned;
  std::optional<Cost> least;
  for (const int cpu : within_reach(planned, leeway)) {
    const int held = held_threads_of_core(cpu);
    const bool has_busy_sibling =
        std::ranges::any_of(topology_.siblings_of(cpu), [&](int sibling) { return busy.contains(sibling); });
    const Cost cost(held >= itself, held < itself && busy.contains(cpu), held > 0 || has_busy_sibling);
    if (!least || cost < *least) std::tie(least, best) = std::pair(cost, cpu);
    if (cost == Cost()) break;
  }
  return best;
}

// A read lock excludes no other. So each claimant locks and then looks again, and if two have met, both step
// back.
CpuClaims::Choice CpuClaims::claim(int planned, Leeway leeway, const std::set<int>& busy) {
  constexpr int most_attempts = 100;
  for (int attempt = 1;; ++attempt) {
    const int cpu = best_to_claim(planned, leeway, busy);
    const int held_before = held_threads_of_core(cpu);
    // Someone came between the choice and that count, unless the choice stands.
    if (held_before > 0 && attempt < most_attempts && best_to_claim(planned, leeway, busy) != cpu) continue;
    for (const ByteLocks& file : files_) file.lock(byte_of(cpu));
    if (held_threads_of_core(cpu) <= held_before || attempt >= most_attempts || held_.contains(cpu)) {
      held_.insert(cpu);
      last_choice_[planned] = cpu;
      return {cpu, held_before >= itself};
    }
    for (const ByteLocks& file : files_) file.unlock(byte_of(cpu));
    std::this_thread::sleep_for(std::chrono::microseconds(random_() % 500));
  }
}

int CpuClaims::place_unclaimed(int planned, Leeway leeway, const std::set<int>& busy) const {
  return std::ranges::min(within_reach(planned, leeway), {}, [&](int cpu) {
    const Holders holders = holders_of(cpu);
    return std::tuple(holders.other_run, busy.contains(cpu) && !holders.this_run);
  });
}

void CpuClaims::release_all() {
  for (const int cpu : std::exchange(held_, {})) {
    for (const ByteLocks& file : files_) file.unlock(byte_of(cpu));
  }
}

}  // namespace rdmabench
