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

// rdma_cm uses this Q_Key, so one value serves both ways of connecting. A set top bit would need CAP_NET_RAW.
constexpr uint32_t datagram_qkey = 0x01234567;

constexpr uint8_t usual_ack_timeout = 16;  // 4.096 us x 2^16 = 268 ms, so the retries span about 2 s
// With a retry count of 7, Soft-RoCE retries for ever and a dead peer gives no error.
constexpr uint8_t transport_retries = 6;
// 7 means for ever. Credits keep RECVs posted, and every wait has its own deadline.
constexpr uint8_t receiver_not_ready_retries = 7;
constexpr uint8_t receiver_not_ready_timer = 12;  // 0.64 ms; the default 0 means 655 ms

// What a device and its library allow on one transport, where ibv_query_device does not tell.
struct TransportLimits {
  uint64_t lacked_operations = 0;  // their send_ops_flags
  std::string lack_advice;         // what it takes to get those
  int64_t max_rdma_bytes = 0;      // of a READ or WRITE; 0 for the port's longest message
  int64_t max_reads = 0;           // 0 for RC's READ depth
  int64_t max_streams = 1;
  bool sets_rnr_retry = true;

  bool lacks(Op op) const { return (lacked_operations & names_of(op).send_ops_flag) != 0; }
};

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
  bool sets_rnr_retry = true;
};

// The arguments of one call of ibv_modify_qp. Without a mask, the QP has no such state.
struct Transition {
  ibv_qp_attr attributes;
  int mask;
};

// The attributes that the InfiniBand specification demands of a transport with these traits on the way to
// INIT, RTR or RTS. The kernel refuses one more as well as one fewer. RC's are all filled in, whatever the
// mask.
Transition standard_transition(ibv_qp_state state, const Path& path);

// ibv_create_qp, or ibv_create_qp_ex if `wanted` has a comp_mask. It leaves what was granted in `wanted.cap`.
ibv_qp* standard_create_qp(ibv_qp_init_attr_ex& wanted, uint32_t streams = 1);

// What a request names, where its QP reaches several targets.
struct Destination {
  ibv_ah* handle = nullptr;
  uint32_t number = 0;  // of a QP, a DCT or an XRC SRQ
  uint16_t stream = 0;
};

// The end that takes requests, for a transport whose QPs only send. Each target there has an SRQ. A connected
// transport has a QP of this kind for each QP that sends to it, and any other has one for each target. The
// hooks return null with errno set.
struct Responder {
  ibv_qp_type qp_type;
  ibv_xrcd* (*open_domain)(ibv_context*) = nullptr;                // which the targets of a thread share
  ibv_srq* (*create_srq)(ibv_srq_init_attr_ex& wanted) = nullptr;  // in place of ibv_create_srq
  ibv_qp* (*create_qp)(ibv_qp_init_attr_ex& wanted, uint32_t streams) = nullptr;
  Transition (*transition)(ibv_qp_state state, const Path& path) = nullptr;
  // What requests call the target. The QP is null if the transport is connected, and otherwise in RTR.
  uint32_t (*number)(ibv_srq* srq, ibv_qp* qp) = nullptr;
};

// The responder's own kind of SRQ if it has one, and otherwise a plain one. It returns null with errno set.
ibv_srq* create_srq(const Responder* responder, ibv_srq_init_attr_ex wanted);

// A value of --transport. The harness asks for these traits, and never for the name.
struct Transport {
  std::string name;
  std::optional<ibv_qp_type> qp_type;  // none for a baseline that is not RDMA
  std::set<Op> operations;

  bool reliable = false;       // a completion means that the message arrived
  bool ordered = true;         // if not, every request is signalled, and no loop polls on a WRITE's last byte
  bool connected = true;       // if not, each request names an address handle
  bool single_packet = false;  // a message must fit the MTU
  bool has_read_depth = true;
  bool chooses_own_path =
      false;  // so that the MTU, service level, traffic class and flow label have no effect
  bool rdma_has_one_sge = false;    // a READ or WRITE can be neither gathered nor inlined
  uint32_t header_bytes = 0;        // that the NIC puts before the payload in a RECV's buffer
  uint32_t mlx5_address_bytes = 0;  // that the destination takes in a ConnectX's WQE
  bool on_iwarp = false;
  bool replaces_rc = false;                      // in the defaults, on a device that has no RC
  std::optional<rdma_port_space> cm_port_space;  // none if rdma_cm cannot connect it
  std::set<Op> needs_wr_api;                     // ibv_post_send cannot post these
  std::string needs;                             // what a host must have, for one that lacks it

  // Nothing if the device or its library lacks the transport. Without this hook, a QP is simply tried.
  std::optional<TransportLimits> (*query)(ibv_context*) = nullptr;
  // Returns null with errno set if the device has no such QP.
  ibv_qp* (*create_qp)(ibv_qp_init_attr_ex& wanted, uint32_t streams) = standard_create_qp;
  Transition (*transition)(ibv_qp_state state, const Path& path) = standard_transition;
  std::optional<Responder> responder;

  // These name a request's target: for ibv_post_send, and between ibv_wr_start and ibv_wr_complete. UD needs
  // only the first, since the ibv_wr_* path knows a datagram's fields.
  void (*address)(ibv_send_wr& request, const Destination& destination) = nullptr;
  void (*set_destination)(ibv_qp_ex* qp, const Destination& destination) = nullptr;

  // The causes of a failed completion on a device that has this transport, or null for the usual ones.
  const char* (*explain)(const ibv_wc& completion) = nullptr;

  bool has_targets() const { return address != nullptr || set_destination != nullptr; }
  std::string title() const;  // "RC"
};

// A request has no field for both a remote address and a destination, so the latter travels in the place of
// `bind_mw`, with the hook that passes it on.
struct [[gnu::may_alias]] CarriedDestination {
  void (*set)(ibv_qp_ex* qp, const Destination& destination);
  Destination destination;

  static const CarriedDestination& of(const ibv_send_wr& request) {
    return *reinterpret_cast<const CarriedDestination*>(&request.bind_mw);
  }
};

// Makes a request, whose opcode is set, go there by either way of posting.
void address_request(ibv_send_wr& request, const Transport& transport, const Destination& destination);

// A transport's file defines one of these.
struct RegisterTransport {
  explicit RegisterTransport(Transport transport);
};

const std::map<std::string, Transport>& all_transports();

// Throws Failure, since only a peer of another version can name one that is missing.
const Transport& find_transport(std::string_view name);

}  // namespace rdmabench
