#pragma once

#include <functional>
#include <optional>

#include "harness/verbs/addressing.hpp"
#include "harness/verbs/port.hpp"
#include "harness/verbs/port_claim.hpp"

namespace rdmabench {

struct ThreadContextOptions {
  ConnectionOptions connection;
  int memory_node = 0;
  Duration timeout{};
  std::function<void()> keep_going;  // called during long set-up; it throws to end that
  std::string memory = "host";       // of the payload, as allocate_memory() names it
  std::string gpu_registration;      // from find_gpu_registration(), if that is a GPU's
};

struct CqOptions {
  bool extended = false;  // the other options need this one
  bool lock_free = false;
  bool timestamps = false;
  bool one_at_a_time = false;  // an extended poll then takes no more, and is shorter
  // An extended poll reads these fields of a completion only on request.
  bool qp_numbers = false;
  bool immediates = false;
};

class ThreadDomain {
 public:
  ThreadDomain(ibv_context* context, bool takes_whole_page);
  ThreadDomain(const ThreadDomain&) = delete;
  ThreadDomain& operator=(const ThreadDomain&) = delete;
  ~ThreadDomain();

  // Null, with errno set, if the device has none.
  ibv_td* get() const { return used_.get(); }

 private:
  ThreadDomainHandle used_;
  ThreadDomainHandle spare_;
};

// The device context and protection domain in which one thread makes its verbs objects. Build it on that
// thread, once the thread is pinned. It and those objects throw Unsupported for what the device lacks, and
// otherwise Failure.
class ThreadContext {
 public:
  ThreadContext(const Port& port, ThreadContextOptions options);

  const Port& port() const { return port_; }
  const ThreadContextOptions& options() const { return options_; }
  const ConnectionOptions& connection() const { return options_.connection; }
  bool cpu_reaches_payload() const { return cpu_reaches_payload_; }
  const PortClaim& claim() const { return claim_; }
  ibv_context* device() const { return context_; }
  ibv_pd* pd_for_memory() const { return pd_.get(); }
  ibv_pd* pd_for_queues() const { return parent_domain_ ? parent_domain_.get() : pd_.get(); }

  CqHandle create_cq(int64_t entries, const CqOptions& options, ibv_comp_channel* channel = nullptr) const;
  AddressHandle create_address(ibv_ah_attr address, const PortChoice& peer) const;

 private:
  ibv_context* open_context();

  const Port& port_;
  ThreadContextOptions options_;
  bool cpu_reaches_payload_;
  PortClaim claim_;
  ContextHandle own_context_;
  std::optional<CmBinding> own_binding_;
  ibv_context* context_;
  PdHandle pd_;
  std::optional<ThreadDomain> thread_domain_;
  PdHandle parent_domain_;
};

}  // namespace rdmabench
