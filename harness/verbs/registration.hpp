#pragma once

#include <string>
#include <vector>

#include "harness/memory/memory.hpp"
#include "harness/verbs/handles.hpp"

namespace rdmabench {

class Port;
class ThreadContext;

// A GPU's memory is registered in the way that the context names. Throws Unsupported when the limit on locked
// memory or the GPU's BAR is reached, and otherwise Failure.
MrHandle register_memory(const ThreadContext& context, const Memory& memory, uint64_t address, size_t bytes,
                         unsigned access);

constexpr const char* by_data_direct = "data-direct";
constexpr const char* by_dma_buf = "dma-buf";
constexpr const char* by_peer_memory = "peer-memory";

// The best comes first.
inline std::vector<std::string> all_gpu_registrations() {
  return {by_data_direct, by_dma_buf, by_peer_memory};
}

// Tries the ways on some of a GPU's memory, and gives the first that works. Throws Unsupported, with the
// cause and the remedy for each.
std::string find_gpu_registration(const Port& port, const Memory& memory,
                                  const std::vector<std::string>& ways);

}  // namespace rdmabench
