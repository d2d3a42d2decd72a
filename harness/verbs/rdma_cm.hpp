#pragma once

#include <rdma/rdma_cma.h>

#include <functional>
#include <memory>
#include <vector>

#include "common/units.hpp"
#include "harness/transport/transport.hpp"
#include "harness/verbs/choice.hpp"

namespace rdmabench {

struct CmChannelCloser {
  void operator()(rdma_event_channel* channel) const { rdma_destroy_event_channel(channel); }
};

using CmChannelHandle = std::unique_ptr<rdma_event_channel, CmChannelCloser>;
using CmIdHandle = std::unique_ptr<rdma_cm_id, Releaser<rdma_destroy_id>>;

// An id bound to a port's IP address, which is how rdma_cm's context for the device is found.
class CmBinding {
 public:
  // Throws Unsupported.
  explicit CmBinding(const PortChoice& port, rdma_port_space space = RDMA_PS_TCP);

  ibv_context* context() const { return id_->verbs; }
  rdma_event_channel* channel() const { return channel_.get(); }
  rdma_cm_id* id() const { return id_.get(); }

 private:
  CmChannelHandle channel_;
  CmIdHandle id_;
};

// Where a UD QP sends.
struct CmPeer {
  std::optional<ibv_ah_attr> address;  // nothing at the accepting end, which rdma_cm does not tell
  uint32_t qp = 0;
};

struct CmOptions {
  rdma_port_space port_space;
  uint32_t qps;
  uint32_t read_depth;
  uint8_t tclass;
  std::optional<uint8_t> ack_timeout;  // by default the route decides
  uint8_t retries = transport_retries;
};

// Connects one thread's QPs through rdma_cm. Errors throw Failure.
class CmConnector {
 public:
  struct Hooks {
    std::function<ibv_qp*(rdma_cm_id* id)> create_qp;  // called in the order of the QPs
    std::function<void()> discard_last_qp;
    std::function<void()> keep_going;  // called while waiting; throws to end it
  };

  CmConnector(const PortChoice& port, const CmOptions& options, Duration timeout);

  // Returns the service port.
  uint16_t listen();
  // Drawn at random by listen(), which rejects callers without it. It reaches the peer in a sealed message.
  uint64_t ticket() const { return ticket_; }

  std::vector<CmPeer> accept_all(const Hooks& hooks);
  std::vector<CmPeer> connect_all(const PortChoice& peer, uint16_t service, uint64_t ticket,
                                  const Hooks& hooks);

  // To be called while the QPs still exist.
  void disconnect();

 private:
  struct Event;

  Event next_event(const Hooks& hooks, const char* awaited);
  Event await(rdma_cm_event_type type, const Hooks& hooks);
  bool try_to_connect(const PortChoice& peer, uint16_t service, const Hooks& hooks, int attempt);
  rdma_conn_param parameters() const;
  void set_traffic_class(rdma_cm_id* id) const;
  void set_ack_timeout(rdma_cm_id* id) const;

  const PortChoice& port_;
  CmOptions options_;
  uint64_t ticket_ = 0;
  Duration timeout_;
  std::optional<CmBinding> binding_;
  std::vector<CmIdHandle> ids_;
};

}  // namespace rdmabench
