#pragma once

#include <map>
#include <span>
#include <string>

#include "harness/run/coordinator.hpp"

namespace rdmabench {

// Has the ranks open the GPUs that the orders' ends ask for. It must precede place_threads(), which reports
// any problem. Throws RunEnded.
void open_gpus(Coordinator& coordinator, std::span<const Order> orders);

// Gives each end the memory for its payload, and counts what the ends take.
class MemoryBudget {
 public:
  explicit MemoryBudget(const std::vector<RankInfo>& ranks) : ranks_(ranks) {}

  // Sets the end's `memory` and `gpu`. Throws UsageError for a GPU that cannot be used.
  void choose(EndOrder& end, const Params& params, bool is_peer);

  // For one thread of an end that has its memory. Throws UsageError if the GPU has no room, and Unsupported
  // if its BAR or the host has none.
  void reserve(const EndOrder& end, uint64_t bytes);

  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  const GpuOffer& offer_for(const EndOrder& end, const std::string& memory) const;

  const std::vector<RankInfo>& ranks_;
  std::map<std::string, uint64_t> taken_;  // by machine, or by machine and GPU
  std::vector<std::string> warnings_;
};

// Gives both memory axes their values in force, unless the payload is on the host at both ends.
void record_memory(Params& params, const RankInfo& peer);

}  // namespace rdmabench
