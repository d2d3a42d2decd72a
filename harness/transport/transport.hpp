#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "harness/transport/operation.hpp"

namespace rdmabench {

struct Transport;

using PostSend = int (*)(ibv_qp*, ibv_send_wr*, ibv_send_wr**);

// rdma_cm uses this Q_Key, so one value serves both ways of connecting. A set top bit would need CAP_NET_RAW.
constexpr uint32_t datagram_qkey = 0x01234567;

constexpr uint8_t usual_ack_timeout = 16;  // 4.096 us x 2^16 = 268 ms, so the retries span about 2 s
// With a retry count of 7, Soft-RoCE retries for ever and a dead peer gives no error.
constexpr uint8_t transport_retries = 6;
// 7 means for ever. Credits keep RECVs posted, and every wait has its own deadline.
constexpr uint8_t receiver_not_ready_retries = 7;
constexpr uint8_t receiver_not_ready_timer = 12;  // 0.64 ms; the default 0 means 655 ms

// What one QP needs to know to reach RTS.
struct Path {
  const Transport* transport = nullptr;
  uint8_t port = 1;
  uint16_t pkey_index = 0;
  unsigned access = 0;
  ibv_ah_attr address{};
  uint32_t mtu = 0;
  uint8_t read_depth = 0;
  uint8_t ack_timeout = usual_ack_timeout;
  uint8_t retries = transport_retries;
  uint32_t own_psn = 0;
  uint32_t peer_psn = 0;
  uint32_t peer_qp = 0;
};

// The arguments of one call of ibv_modify_qp.
struct Transition {
  ibv_qp_attr attributes;
  int mask;
};

// The attributes that the InfiniBand specification demands of a transport with these traits on the way to
// INIT, RTR or RTS. The kernel refuses one more as well as one fewer.
Transition standard_transition(ibv_qp_state state, const Path& path);

// ibv_create_qp, or ibv_create_qp_ex if `wanted` has a comp_mask. It leaves what was granted in `wanted.cap`.
ibv_qp* standard_create_qp(ibv_qp_init_attr_ex& wanted);

// A value of --transport. The harness asks for these traits, and never for the name.
struct Transport {
  std::string name;
  std::optional<ibv_qp_type> qp_type;  // none for a baseline that is not RDMA
  std::set<Op> operations;

  bool reliable = false;       // a completion means that the message arrived
  bool ordered = true;         // if not, every request is signalled, and no loop polls on a WRITE's last byte
  bool connected = true;       // if not, each request names its destination
  bool single_packet = false;  // a message must fit the MTU
  uint32_t header_bytes = 0;   // that the NIC puts before the payload in a RECV's buffer
  bool on_iwarp = false;
  std::optional<rdma_port_space> cm_port_space;  // none if rdma_cm cannot connect it

  // Returns null with errno set if the device has no such QP. That is also how a port's transports are found.
  ibv_qp* (*create_qp)(ibv_qp_init_attr_ex& wanted) = standard_create_qp;
  Transition (*transition)(ibv_qp_state state, const Path& path) = standard_transition;
  // Writes the destination into a request. A transport that is not connected must have it.
  void (*address)(ibv_send_wr& request, ibv_ah* handle, uint32_t remote_qp) = nullptr;
  // Takes the place of ibv_post_send and of the ibv_wr_* calls, where a vendor's own calls must post.
  PostSend post_send = nullptr;

  std::string title() const;  // "RC"
};

// A transport's file defines one of these.
struct RegisterTransport {
  explicit RegisterTransport(Transport transport);
};

const std::map<std::string, Transport>& all_transports();

// Throws Failure, since only a peer of another version can name one that is missing.
const Transport& find_transport(std::string_view name);

}  // namespace rdmabench
