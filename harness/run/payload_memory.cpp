#include "harness/run/payload_memory.hpp"

#include <fmt/format.h>

#include "common/error.hpp"
#include "common/text.hpp"

namespace rdmabench {
namespace {

// A GPU's number, like a NUMA node's, means nothing on an agent's host.
std::string memory_at_peer(const Params& params, const RankInfo& peer) {
  const std::string memory = memory_of(params, true);
  const bool is_own = params.has(axis::peer_memory) && !params.is(axis::peer_memory, automatic);
  return is_own || peer.local || peer.launched ? memory : find_memory_kind(memory).name;
}

std::string memory_asked(const EndOrder& end, const Params& params, const RankInfo& rank_info, bool is_peer) {
  if (!end.memory.empty()) return end.memory;
  return is_peer ? memory_at_peer(params, rank_info) : memory_of(params, false);
}

}  // namespace

void open_gpus(Coordinator& coordinator, std::span<const Order> orders) {
  std::map<int, std::set<GpuRequest>> requests;
  for (const Order& order : orders) {
    const std::vector<FlowGroup>& groups = order.groups;
    std::vector<Params> params;
    params.reserve(groups.size());
    for (const FlowGroup& group : groups) params.emplace_back(group.params);
    for (const FlowOrder& flow : order.flows) {
      for (const Role role : {Role::source, Role::target}) {
        const EndOrder& end = flow.end(role);
        const std::string memory = memory_asked(end, params.at(flow.group), coordinator.ranks()[end.rank],
                                                order.is_peer(flow, role));
        if (find_memory_kind(memory).is_on_gpu()) requests[end.rank].insert({end.port_index, memory});
      }
    }
  }
  coordinator.open_gpus(requests);
}

const GpuOffer& MemoryBudget::offer_for(const EndOrder& end, const std::string& memory) const {
  const RankInfo& rank_info = ranks_[end.rank];
  auto found = rank_info.gpus.find({end.port_index, memory});
  // The end may have its GPU's number by now.
  if (found == rank_info.gpus.end()) {
    found = std::ranges::find_if(rank_info.gpus, [&](const auto& known) {
      return known.first.port_index == end.port_index && known.second.info.memory == memory;
    });
  }
  if (found == rank_info.gpus.end()) throw std::logic_error("open_gpus() was not called for " + memory);
  if (found->second.problem.empty()) return found->second;
  throw UsageError(fmt::format("{} memory cannot be used on {}: {}", memory,
                               printable(rank_info.host.hostname), printable(found->second.problem)));
}

void MemoryBudget::choose(EndOrder& end, const Params& params, bool is_peer) {
  end.memory = memory_asked(end, params, ranks_[end.rank], is_peer);
  if (!find_memory_kind(end.memory).is_on_gpu()) return;
  const GpuOffer& offer = offer_for(end, end.memory);
  end.memory = offer.info.memory;
  end.gpu = offer.placement;
  if (offer.info.kind == "simulated")
    add_once(warnings_, "the GPU is simulated in host memory: these figures are not a real GPU's");
  Diagnostics diagnostics;
  gather(diagnostics, offer.diagnostics, ranks_[end.rank].host.hostname);
  for (const std::string& warning : as_warnings(diagnostics)) add_once(warnings_, warning);
}

void MemoryBudget::reserve(const EndOrder& end, uint64_t bytes) {
  const RankInfo& rank_info = ranks_[end.rank];
  const std::string host = printable(rank_info.host.hostname);
  if (end.gpu && bytes > 0) {
    const GpuOffer& offer = offer_for(end, end.memory);
    // Two ranks of a host may have other numbers for one GPU.
    const std::string gpu = offer.info.pcie ? offer.info.pcie->address.value_or(end.memory) : end.memory;
    const uint64_t total = taken_[rank_info.machine + '/' + gpu] += bytes;
    if (total > offer.free_bytes) {
      throw UsageError(
          fmt::format("the buffers need {} MiB of {} on {}, and {} MiB are free; lower --size, --working-set "
                      "or --qps, or end the job that has that GPU",
                      divided_up<uint64_t>(total, mebibyte), end.memory, host, offer.free_bytes / mebibyte));
    }
    if (total > offer.info.bar_bytes.value_or(UINT64_MAX)) {
      throw Unsupported(
          fmt::format("the buffers do not fit the BAR1 of {} that {} on {} has; lower --size, --working-set "
                      "or --qps, or turn on Resizable BAR in the BIOS",
                      format_size(*offer.info.bar_bytes), end.memory, host));
    }
  }
  // Touching more than there is would bring in the out-of-memory killer. The check's copy is on the host too.
  const MemoryKind& kind = find_memory_kind(end.memory);
  const uint64_t copies = (kind.takes_free_memory ? 1 : 0) + (kind.cpu_accessible ? 0 : 1);
  if (copies == 0 || !rank_info.free_memory) return;
  const uint64_t on_host = taken_[rank_info.machine] += copies * bytes;
  if (on_host <= *rank_info.free_memory / 10 * 9) return;
  throw Unsupported(
      fmt::format("the buffers do not fit the {} MiB free on {}; lower --size, --working-set or --qps",
                  *rank_info.free_memory / mebibyte, host));
}

void record_memory(Params& params, const RankInfo& peer) {
  if (!params.has(axis::memory) && !params.has(axis::peer_memory)) return;
  const std::string at_peer = memory_at_peer(params, peer);
  params.set(axis::peer_memory, find_memory_kind(at_peer).has_own_flag ? "host" : at_peer);
  if (!params.has(axis::memory)) params.set(axis::memory, "host");
}

}  // namespace rdmabench
