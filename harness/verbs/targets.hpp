#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "harness/verbs/endpoint_spec.hpp"

namespace rdmabench {

// A shared receive queue. Throws Unsupported.
class Srq {
 public:
  // A responder's own kind also takes the attachment's domain and CQ.
  Srq(const ThreadContext& context, uint32_t depth, const Responder* responder = nullptr,
      const QpAttachment& attachment = {});

  ibv_srq* get() const { return srq_.get(); }
  // RECVs are posted through a QP, and an XRC SRQ has none. This one has nothing but the SRQ.
  ibv_qp* stand_in() { return &stand_in_; }

 private:
  Quota quota_;
  SrqHandle srq_;
  ibv_qp stand_in_{};
};

// What an end publishes of its targets.
struct TargetsInfo {
  std::vector<uint32_t> numbers;
  QpInfo qps;  // to which the peer's connect, on a connected transport
};

// Where one thread takes requests, on a transport whose QPs only send. Throws as a QpGroup does.
class Targets {
 public:
  Targets(const ThreadContext& context, const EndpointSpec& spec, QpAttachment attachment, uint64_t seed);

  const TargetsInfo& info() const { return info_; }
  void connect(const PortChoice& peer_port, const QpInfo& initiators);

  std::vector<ibv_qp*> recv_qps();
  uint64_t qps() const;

 private:
  bool is_connected_;
  TargetsInfo info_;
  XrcDomainHandle domain_;
  std::deque<Srq> srqs_;
  std::deque<QpGroup> groups_;  // one in all if the transport is connected, and otherwise one for each target
};

}  // namespace rdmabench
