#pragma once

#include "harness/verbs/rdma_cm.hpp"

namespace rdmabench::stand_in {

// With -R perftest's own client calls through rdma_cm, and never over TCP. This listens there, only so that a
// server learns of it. On iWARP, where the two share their ports, it cannot and need not.
class CmWatch {
 public:
  explicit CmWatch(int port);

  // Rejects a caller, and throws RunEnded.
  void check() const;

 private:
  CmChannelHandle channel_;
  CmIdHandle id_;
};

}  // namespace rdmabench::stand_in
