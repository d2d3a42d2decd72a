#include "simnic/post_checks.hpp"

#include "simnic/buffers.hpp"
#include "simnic/queue_pair.hpp"

namespace simnic {
namespace {

std::span<const ibv_sge> sges_of(const ibv_send_wr& wr) {
  return {wr.sg_list, static_cast<size_t>(wr.num_sge)};
}

uint64_t length_of(const ibv_send_wr& wr) {
  uint64_t length = 0;
  for (const ibv_sge& sge : sges_of(wr)) length += sge.length;
  return length;
}

bool is_signaled(const QueuePair& qp, const ibv_send_wr& wr) {
  return (wr.send_flags | qp.forced_send_flags) & IBV_SEND_SIGNALED;
}

ibv_wc_status find_fault(const QueuePair& qp, const ibv_send_wr& wr, uint64_t length) {
  const auto fault = [&](Rule rule, ibv_wc_status status, const std::string& what_and_remedy) {
    broken_rule(rule, qp.port(), what_and_remedy);
    return status;
  };
  const Transport type = qp.record.transport;
  if (!transport_allows(type, wr.opcode) || ((wr.send_flags & IBV_SEND_FENCE) && !is_reliable(type))) {
    return fault(10, IBV_WC_LOC_QP_OP_ERR,
                 "the transport lacks this operation; UD has only SEND, UC adds WRITE, and the rest need RC");
  }
  if (is_atomic(wr.opcode) && !nic().profile.atomics) {
    return fault(28, IBV_WC_LOC_QP_OP_ERR, "this device has no atomics; check atomic_cap");
  }
  if (fetches(wr.opcode) && (wr.send_flags & IBV_SEND_INLINE)) {
    return fault(13, IBV_WC_LOC_QP_OP_ERR, "a READ or atomic is marked inline; inline only SEND and WRITE");
  }
  if (fetches(wr.opcode) && type != Transport::srd && qp.attributes.max_rd_atomic == 0) {
    return fault(33, IBV_WC_LOC_QP_OP_ERR,
                 "a READ or atomic was posted with max_rd_atomic 0; set it to 1 or more");
  }
  if (std::ranges::any_of(sges_of(wr), [](const ibv_sge& sge) { return sge.length == 0; })) {
    return fault(15, IBV_WC_LOC_LEN_ERR, "an SGE has length 0; use num_sge = 0 for an empty message");
  }
  if (is_atomic(wr.opcode) && (wr.num_sge != 1 || length != 8 || wr.wr.atomic.remote_addr % 8 != 0)) {
    return fault(58, IBV_WC_REM_INV_REQ_ERR,
                 "an atomic is malformed; give one SGE of 8 bytes and an aligned target");
  }
  if (type == Transport::ud && length > nic().profile.mtu) {
    return fault(40, IBV_WC_LOC_LEN_ERR,
                 "a UD message has " + std::to_string(length) + " bytes; keep it within the MTU of " +
                     std::to_string(nic().profile.mtu));
  }
  // On SRD a READ or WRITE has a limit of its own, max_rdma_size.
  if (length > (type == Transport::srd && !is_send(wr.opcode) ? max_message_bytes : nic().profile.max_msg_sz))
    return fault(34, IBV_WC_LOC_LEN_ERR, "a message is over max_msg_sz; split it");
  return IBV_WC_SUCCESS;
}

Destination destination_of(const ibv_send_wr& wr, bool built) {
  if (built) return static_cast<const BuiltRequest&>(wr).destination;
  return {wr.wr.ud.ah, wr.wr.ud.remote_qpn, wr.wr.ud.remote_qkey};
}

int check_srd(const QueuePair& qp, const ibv_send_wr& wr, bool built) {
  if (wr.send_flags & ~(IBV_SEND_SIGNALED | IBV_SEND_INLINE))
    return broken_rule(10, qp.port(),
                       "an SRD request has a flag such as FENCE; give only SIGNALED and INLINE");
  if (is_send(wr.opcode)) return 0;
  if (!built) return broken_rule(26, qp.port(), "ibv_post_send takes only SENDs on SRD; use ibv_wr_*");
  if (wr.send_flags & IBV_SEND_INLINE)
    return broken_rule(13, qp.port(), "an SRD READ or WRITE is inline; inline only SEND");
  return wr.num_sge > 1 ? broken_rule(4, qp.port(), "an SRD READ or WRITE has several SGEs; give one") : 0;
}

int check_connectionless(const QueuePair& qp, const ibv_send_wr& wr, bool built) {
  const Transport transport = qp.record.transport;
  if (transport == Transport::dc && !built)
    return broken_rule(26, qp.port(), "ibv_post_send cannot name a DCT; use ibv_wr_*");
  if (const int error = transport == Transport::srd ? check_srd(qp, wr, built) : 0) return error;
  if (!transport_allows(transport, wr.opcode)) return 0;
  const Destination destination = destination_of(wr, built);
  if (!destination.ah) {
    return broken_rule(
        44, qp.port(),
        "a request has no address handle; set wr.ud.ah, or call ibv_wr_set_ud_addr or mlx5dv_wr_set_dc_addr");
  }
  if (transport == Transport::dc && destination.stream >= qp.send_queue.streams.size())
    return broken_rule(44, qp.port(), "a request names a stream that its DCI lacks; raise log_num_concurent");
  return 0;
}

void fill_destination(const QueuePair& qp, const ibv_send_wr& wr, bool built, Request& request) {
  const Transport transport = qp.record.transport;
  request.remote_qp = qp.attributes.dest_qp_num;
  request.remote_srq = wr.qp_type.xrc.remote_srqn;
  if (is_connectionless(transport)) {
    const Destination destination = destination_of(wr, built);
    request.address = static_cast<AddressHandle*>(destination.ah)->address;
    request.remote_qp = destination.qp;
    request.stream = destination.stream;
    request.key =
        has_qkey(transport) && (destination.key & privileged_qkey_bit) ? qp.attributes.qkey : destination.key;
  }
  if (is_atomic(wr.opcode)) {
    request.remote_address = wr.wr.atomic.remote_addr;
    request.rkey = wr.wr.atomic.rkey;
    request.compare_add = wr.wr.atomic.compare_add;
    request.swap = wr.wr.atomic.swap;
  } else {
    request.remote_address = wr.wr.rdma.remote_addr;
    request.rkey = wr.wr.rdma.rkey;
  }
}

void fill_payload(const QueuePair& qp, const ibv_send_wr& wr, Request& request) {
  if (request.inlined) {
    request.inline_data.clear();
    for (const ibv_sge& sge : sges_of(wr)) {
      const auto* bytes = reinterpret_cast<const std::byte*>(sge.addr);
      request.inline_data.insert(request.inline_data.end(), bytes, bytes + sge.length);
    }
    return;
  }
  request.sge_count = wr.num_sge;
  std::ranges::copy(sges_of(wr), request.sge_storage.begin());
  const auto buffers = Buffers::registered(nic().tables, request.sges(), qp.record.domain,
                                           fetches(wr.opcode) ? IBV_ACCESS_LOCAL_WRITE : 0);
  if (!buffers) {
    broken_rule(31, qp.port(),
                "a local buffer is outside the region of its lkey, in another PD, or lacks LOCAL_WRITE; "
                "check the SGE");
    request.fault = IBV_WC_LOC_PROT_ERR;
  } else if (!fetches(wr.opcode)) {
    request.fingerprint = buffers->fingerprint();
  }
}

}  // namespace

int check_postable(const QueuePair& qp, const ibv_send_wr& wr, bool built) {
  const ibv_qp_cap& cap = qp.attributes.cap;
  if (qp.record.role == QpRole::target)
    return broken_rule(10, qp.port(), "a DCT or XRC receive QP cannot send; post to a DCI or XRC send QP");
  if (qp.record.state != IBV_QPS_RTS && qp.record.state != IBV_QPS_ERR) {
    return broken_rule(30, qp.port(), "a send was posted before RTS; finish connecting the QP first", ENOMEM);
  }
  if (static_cast<uint32_t>(wr.num_sge) > cap.max_send_sge) {
    return broken_rule(4, qp.port(), "a send has more SGEs than the QP allows; raise max_send_sge", ENOMEM);
  }
  if ((wr.send_flags & IBV_SEND_INLINE) && !fetches(wr.opcode) && length_of(wr) > cap.max_inline_data) {
    return broken_rule(11, qp.port(),
                       std::to_string(length_of(wr)) + " bytes are inline on a QP created for " +
                           std::to_string(cap.max_inline_data) +
                           "; ask for more at creation and read cap back",
                       ENOMEM);
  }
  const Transport transport = qp.record.transport;
  if (const int error = is_connectionless(transport) ? check_connectionless(qp, wr, built) : 0) return error;
  const bool needs_signal = nic().profile.signal_all_required || transport == Transport::srd;
  return needs_signal && !is_signaled(qp, wr) ? EINVAL : 0;
}

void fill_request(const QueuePair& qp, const ibv_send_wr& wr, bool built, Request& request) {
  request.wr_id = wr.wr_id;
  request.opcode = wr.opcode;
  request.signaled = is_signaled(qp, wr);
  request.fenced = (wr.send_flags & IBV_SEND_FENCE) != 0;
  request.inlined = wr.send_flags & IBV_SEND_INLINE;
  request.rnr_attempts = 0;
  request.immediate = wr.imm_data;
  request.length = length_of(wr);
  request.posted_sges = wr.num_sge;
  request.fault = find_fault(qp, wr, request.length);
  if (request.fault != IBV_WC_SUCCESS) return;
  fill_destination(qp, wr, built, request);
  fill_payload(qp, wr, request);
}

}  // namespace simnic
