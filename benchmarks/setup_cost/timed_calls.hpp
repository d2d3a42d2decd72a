#pragma once

#include <memory>

#include "harness/run/worker.hpp"

namespace rdmabench::setup_cost {

enum class Call { register_memory, create_qp, create_cq, create_ah, connect, connect_cm };

// A step of set-up that can be done and undone again and again. Each function throws Unsupported or Failure.
class TimedCall {
 public:
  TimedCall() = default;
  TimedCall(const TimedCall&) = delete;
  TimedCall& operator=(const TimedCall&) = delete;
  virtual ~TimedCall() = default;

  virtual void prepare() {}  // not timed
  virtual void make() = 0;
  virtual void release() = 0;
};

std::unique_ptr<TimedCall> make_timed_call(Call step, const Worker& worker);

}  // namespace rdmabench::setup_cost
