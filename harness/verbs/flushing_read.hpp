#pragma once

#include "harness/verbs/calls.hpp"
#include "harness/verbs/loopback_qps.hpp"
#include "harness/verbs/region.hpp"
#include "harness/verbs/thread_context.hpp"

namespace rdmabench {

// A completion goes to the host and its payload to the GPU, so the one does not prove that the other has
// landed. A READ from the GPU through the same NIC does, since on PCIe it cannot pass earlier writes.
class FlushingRead {
 public:
  // Throws as a QpGroup and a Region do.
  FlushingRead(const ThreadContext& context, const Memory& memory);

  // Throws Failure.
  void flush() const;

 private:
  ThreadContext context_;
  uint64_t address_;
  MrHandle source_;  // without relaxed ordering, which would let the READ pass
  Region sink_;
  CqHandle cq_;
  AddressHandle handle_;
  QpSpec qp_;
  LoopbackQps qps_;
  PostSend post_;
};

}  // namespace rdmabench
