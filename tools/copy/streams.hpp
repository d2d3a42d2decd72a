#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "benchmarks/stream/link.hpp"
#include "tools/copy/outbox.hpp"
#include "tools/copy/store.hpp"
#include "tools/copy/terms.hpp"

namespace rdmabench {

// One end's registered pool, and the streams that draw on it: an endpoint with one QP each. A chunk and its
// label are written to the same buffer at the agent, which returns a credit when it is done with them.
// Destroy it only after the step has ended at both ends. Errors throw Unsupported, Failure or StepAborted.
class CopyStreams {
 public:
  CopyStreams(Rendezvous& rendezvous, const Port& port, const CopyTerms& terms);

  std::vector<EndpointInfo> endpoints() const;
  void connect(const PortChoice& peer, const std::vector<EndpointInfo>& endpoints);

  // Each on the stream's own thread, until the copy's last chunk is through.
  StreamTimes send(uint32_t stream, Outbox& outbox);
  StreamTimes receive(uint32_t stream, Store& store);

  uint64_t credited_bytes() const { return credited_bytes_; }
  uint64_t sent_chunks() const { return sent_chunks_; }

 private:
  bool poll(Link& link, StreamTimes& times) const;

  Rendezvous& rendezvous_;
  PoolShape shape_;
  LinkShape link_shape_;
  Params connection_;
  ThreadContext context_;
  Region pool_;
  std::deque<Endpoint> endpoints_;
  std::vector<std::unique_ptr<Link>> links_;
  std::atomic<uint64_t> credited_bytes_{0};
  std::atomic<uint64_t> sent_chunks_{0};
};

// Runs each job on a thread of its own, and calls `meanwhile` ten times a second. What a job throws aborts
// the step. Whatever this throws, no job is still running.
void run_together(Rendezvous& rendezvous, const std::vector<std::function<void()>>& jobs,
                  const std::function<void()>& meanwhile);

}  // namespace rdmabench
