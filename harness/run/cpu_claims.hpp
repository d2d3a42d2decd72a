#pragma once

#include <array>
#include <map>
#include <random>
#include <set>

#include "common/byte_locks.hpp"
#include "common/topology.hpp"

namespace rdmabench {

// How far a rank may move a thread from the CPU that the leader planned for it.
enum class Leeway { none, within_node, any_node };

// The leader plans as if each host were idle. This gives one rank's threads cores that are, and shows them to
// the other runs on the host.
class CpuClaims {
 public:
  // The run's mark is the same at all its ranks. The root is that of /sys and /proc.
  CpuClaims(Topology topology, uint64_t run_mark, const std::string& root = "");

  struct Choice {
    int cpu;
    bool is_shared;  // with another thread that has claimed it
  };

  // For a thread that polls. No two claims get one core while there is another to be had.
  Choice claim(int planned, Leeway leeway, const std::set<int>& busy);
  // For a thread that only sets up and checks, and so may share with its own run.
  int place_unclaimed(int planned, Leeway leeway, const std::set<int>& busy) const;
  void release_all();

 private:
  struct Holders {
    bool this_run = false;
    bool other_run = false;
  };

  int64_t byte_of(int cpu) const;
  Holders holders_of(int cpu) const;
  int held_threads_of_core(int cpu) const;
  std::vector<int> within_reach(int planned, Leeway leeway) const;
  int best_to_claim(int planned, Leeway leeway, const std::set<int>& busy) const;

  Topology topology_;
  int64_t mark_;
  std::array<ByteLocks, 2> files_;
  std::set<int> held_;
  std::map<int, int> last_choice_;  // by the planned CPU
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace rdmabench
