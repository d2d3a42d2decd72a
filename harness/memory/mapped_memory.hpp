#pragma once

#include <functional>

#include "harness/memory/memory.hpp"

namespace rdmabench {

// An anonymous mapping that is bound to a NUMA node. The derived class's constructor maps and populates it.
class MappedMemory : public Memory {
 public:
  ~MappedMemory() override;

  std::optional<int> node_found() const override;

 protected:
  using Memory::Memory;

  // Returns false with errno set if mmap refuses.
  bool map(int more_flags);
  // Calls `fault_in` so that the pages that it touches come from the node.
  void populate(const std::function<void()>& fault_in) const;
};

}  // namespace rdmabench
