#pragma once

#include <span>

#include "harness/kernels/payload.hpp"

namespace rdmabench {

// One thread's messages where they differ in operation or size. They take the place of a PairKernel's
// Payload, and lie in the inbox at both ends. Each phase starts with the first of every QP's.
class VariedMessages {
 public:
  virtual ~VariedMessages() = default;

  // These are handed what would serve messages that are all alike.
  virtual void tailor(size_t qp, const ConnectionInfo& connection,
                      PrebuiltSendQueue::Options& options) const = 0;
  virtual void tailor(size_t qp, const ConnectionInfo& connection,
                      PrebuiltRecvQueue::Options& options) const = 0;

  virtual void fill_sources() const = 0;
  virtual void poison_destinations() const = 0;
  // Takes what the source posted on each QP in the phase, and the RECVs that this end used. Throws Failure.
  virtual PayloadCheck check(std::span<const uint64_t> requests,
                             std::span<const Messages> received) const = 0;
};

}  // namespace rdmabench
