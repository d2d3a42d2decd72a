#pragma once

#include <memory>

#include "harness/verbs/thread_context.hpp"

namespace rdmabench {

// A step of set-up that can be done and undone again and again. Each throws Unsupported or Failure.
class TimedCall {
 public:
  TimedCall() = default;
  TimedCall(const TimedCall&) = delete;
  TimedCall& operator=(const TimedCall&) = delete;
  virtual ~TimedCall() = default;

  virtual void prepare() {}  // not timed
  virtual void make() = 0;
  virtual void release() = 0;

  // Of the memory that it registers, or 0.
  virtual uint64_t page_bytes() const { return 0; }
};

// The call that the domain's workload names.
std::unique_ptr<TimedCall> make_timed_call(const ThreadContext& domain, uint64_t token);

}  // namespace rdmabench
