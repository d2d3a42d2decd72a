#pragma once

#include <memory>
#include <string>
#include <vector>

#include "harness/verbs/capabilities.hpp"
#include "harness/verbs/choice.hpp"
#include "harness/verbs/rdma_cm.hpp"

namespace rdmabench {

// A chosen port, open for the length of a run.
class Port {
 public:
  // Asks the device what it can do. Throws Failure.
  Port(PortChoice choice, const std::string& host, bool wants_rdma_cm);

  const PortChoice& choice() const { return choice_; }
  const DeviceInfo& info() const { return choice_.info; }
  const Capabilities& capabilities() const { return capabilities_; }
  uint8_t number() const { return choice_.info.port; }
  bool is_iwarp() const { return capabilities_.protocol == "iwarp"; }

  ibv_context* context() const { return context_.get(); }
  // QPs that rdma_cm connects must be made on its own context.
  ibv_context* rdma_cm_context() const { return cm_binding_ ? cm_binding_->context() : nullptr; }

  // Throws Unsupported.
  uint16_t index_of_pkey(uint16_t pkey) const;

  // Throws RunEnded unless the port is still active: every later point would only wait for its timeout.
  void require_link() const;

  // For a peer that cannot be reached: the GID in use, and the others.
  std::string addressing_advice() const;

 private:
  PortChoice choice_;
  ContextHandle context_;
  std::unique_ptr<CmBinding> cm_binding_;
  CqHandle siw_spacer_;
  Capabilities capabilities_;
};

}  // namespace rdmabench
