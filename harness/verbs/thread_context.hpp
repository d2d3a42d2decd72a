#pragma once

#include <functional>
#include <optional>

#include "harness/plan/workload.hpp"
#include "harness/verbs/port.hpp"
#include "harness/verbs/port_claim.hpp"

namespace rdmabench {

struct ThreadContextOptions {
  int memory_node = 0;
  Duration timeout{};
  std::function<void()> keep_going;  // called during long set-up; throws to end it
};

// The context and protection domain in which one thread makes its verbs objects. Build it on that thread,
// once it is pinned. It and they throw Unsupported for what the device lacks, else Failure.
class ThreadContext {
 public:
  ThreadContext(const Port& port, const Workload& workload, ThreadContextOptions options);

  const Port& port() const { return port_; }
  const Workload& workload() const { return workload_; }
  const ThreadContextOptions& options() const { return options_; }
  const PortClaim& claim() const { return claim_; }
  ibv_context* context() const { return context_; }
  ibv_pd* for_memory() const { return domain_.get(); }
  ibv_pd* for_queues() const { return parent_domain_ ? parent_domain_.get() : domain_.get(); }

  CqHandle create_cq(int64_t entries, ibv_comp_channel* channel = nullptr) const;
  AddressHandle create_address(ibv_ah_attr address, const PortChoice& peer) const;

 private:
  ibv_context* open_context();

  const Port& port_;
  const Workload& workload_;
  ThreadContextOptions options_;
  PortClaim claim_;
  ContextHandle own_context_;
  std::optional<CmBinding> own_binding_;
  ibv_context* context_;
  PdHandle domain_;
  ThreadDomainHandle thread_domain_;
  PdHandle parent_domain_;
};

}  // namespace rdmabench
