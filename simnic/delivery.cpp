#include "simnic/delivery.hpp"

#include <endian.h>

#include <cstring>

#include "simnic/buffers.hpp"
#include "simnic/path.hpp"
#include "simnic/queue_pair.hpp"

namespace simnic {
namespace {

constexpr Outcome behind_a_frozen_sender{.retry_after = from_ns(50e6)};

// The 5-bit code of the InfiniBand specification: 10 us, 20, 30, 40, 60, 80, 120 and so on; 0 is the longest.
Time rnr_delay(uint8_t code) {
  const int step = code == 0 ? 32 : code;
  const double first_ns = step % 2 == 0 || step == 1 ? 10'000 : 15'000;
  return from_ns(first_ns) << (step / 2);
}

// One request meeting its target QP, whose mutex is held. On XRC it takes the SRQ's too.
class Delivery {
 public:
  Delivery(QueuePair& qp, Request& request, const Buffers& local)
      : qp_(qp),
        request_(request),
        local_(local),
        peer_(*qp.route.tables),
        target_(*qp.route.target),
        receiver_(qp.route.receiver(request)),
        transport_(qp.record.transport),
        address_(request.address ? request.address->attributes : qp.attributes.ah_attr),
        faults_(faults_on_path(qp, request)) {}

  Outcome run() {
    if (const ibv_wc_status status = refusal(); status != IBV_WC_SUCCESS) return lost(qp_, status);
    SharedMutex::Lock keeps_srq_alive;
    if (transport_ == Transport::xrc) {
      // A record that never held an SRQ may have no mutex, so it is checked before the lock as well.
      if (!names_srq_of_domain()) return {IBV_WC_REM_INV_REQ_ERR};
      keeps_srq_alive = receiver_.mutex.lock_unless_frozen();
      if (!keeps_srq_alive) return behind_a_frozen_sender;
      if (!names_srq_of_domain()) return {IBV_WC_REM_INV_REQ_ERR};
    }
    if (faults_.read_fails) return {fetches(request_.opcode) ? IBV_WC_REM_OP_ERR : IBV_WC_LOC_PROT_ERR};
    if (is_send(request_.opcode)) return send();
    if (fetches(request_.opcode) && transport_ != Transport::srd && !responder_has_room())
      return {IBV_WC_REM_INV_REQ_ERR};
    const std::optional<Buffers> remote = remote_memory();
    if (!remote) return lost(qp_, IBV_WC_REM_ACCESS_ERR);
    return fetches(request_.opcode) ? fetch(*remote) : write(*remote);
  }

  // Only a reliable transport learns that a message did not arrive.
  static Outcome lost(QueuePair& qp, ibv_wc_status rc_status) {
    if (qp.record.transport == Transport::srd && rc_status == IBV_WC_RETRY_EXC_ERR)
      return {IBV_WC_RESP_TIMEOUT_ERR};
    if (is_reliable(qp.record.transport)) return {rc_status};
    qp.send_queue.counters.add(dropped_messages);
    return {};
  }

 private:
  bool broke(Rule rule, const std::string& what_and_remedy) {
    broken_rule(rule, qp_.port(), what_and_remedy);
    return false;
  }

  ibv_wc_status refusal() {
    if (nic().tables.ports[qp_.port()].down || peer_.ports[target_.port].down) return IBV_WC_RETRY_EXC_ERR;
    if (transport_ == Transport::srd) {
      if (!address_matches()) return IBV_WC_RETRY_EXC_ERR;
      if (!target_accepts()) return IBV_WC_REM_INV_RD_REQ_ERR;
      return is_send(request_.opcode) || target_knows_sender() ? IBV_WC_SUCCESS : IBV_WC_REM_OP_ERR;
    }
    if (!target_accepts()) return IBV_WC_RETRY_EXC_ERR;
    if (transport_ != Transport::dc || request_.key == target_.dc_key) return IBV_WC_SUCCESS;
    broke(42, "the DC key is not the DCT's dct_access_key; exchange it");
    return IBV_WC_REM_ACCESS_ERR;
  }

  bool target_knows_sender() {
    const bool by_lid = nic().profile.infiniband();
    return peer_.handles_for(target_.domain, by_lid ? nic().tables.lid(qp_.port()) : 0,
                             by_lid ? ibv_gid{} : source_gid().gid) > 0 ||
           broke(44,
                 "the target of an SRD READ or WRITE has no address handle for the initiator; create one in "
                 "its PD first");
  }

  bool names_srq_of_domain() {
    return (receiver_.owner && receiver_.xrc_domain == target_.domain &&
            receiver_.number == request_.remote_srq) ||
           broke(39,
                 "remote_srqn is no SRQ of the peer QP's XRC domain; exchange what ibv_get_srq_num gives");
  }

  bool target_accepts() {
    if (!target_.owner || target_.state == IBV_QPS_ERR || target_.transport != transport_ ||
        target_.role == QpRole::initiator)
      return false;
    if (target_.state < IBV_QPS_RTR) {
      return !qp_.route.verified &&
             broke(30, "a message reached a QP that is not yet in RTR; hold a barrier until both ends are");
    }
    if (transport_ == Transport::dc) return address_matches() && connection_matches();
    if (has_qkey(transport_)) {
      if (request_.key != target_.qkey)
        return broke(42, "remote_qkey is not the receiver's qkey; exchange it");
      return address_matches();
    }
    if (target_.peer_number != qp_.record.number) return false;
    if (!qp_.route.verified) qp_.route.verified = address_matches() && connection_matches();
    return qp_.route.verified;
  }

  [[nodiscard]] const GidEntry& source_gid() const {
    return *nic().find_gid(address_.port_num, address_.grh.sgid_index);
  }

  bool address_matches() {
    if (nic().profile.infiniband()) {
      return address_.dlid == peer_.lid(target_.port) ||
             broke(44, "dlid is not the LID of the peer's port; exchange LIDs");
    }
    for (const GidRecord& entry : std::span(peer_.gids.data(), peer_.gid_count)) {
      if (entry.type == source_gid().type &&
          std::memcmp(&entry.gid, &address_.grh.dgid, sizeof(ibv_gid)) == 0) {
        return true;
      }
    }
    return broke(
        44, "the peer has no such GID of this RoCE version; exchange GIDs and use one version at both ends");
  }

  bool connection_matches() {
    if (target_.mtu != qp_.attributes.path_mtu)
      return broke(34, "the ends differ in path_mtu; use the lower at both");
    if (transport_ != Transport::dc && target_.first_psn != qp_.attributes.sq_psn)
      return broke(30, "sq_psn is not the peer's rq_psn; exchange PSNs");
    return true;
  }

  bool responder_has_room() {
    if (target_.max_dest_rd_atomic == 0) {
      return broke(32, "the peer's max_dest_rd_atomic is 0, which disables READs and atomics; raise it");
    }
    return qp_.attributes.max_rd_atomic <= target_.max_dest_rd_atomic ||
           broke(33, "max_rd_atomic is above the peer's max_dest_rd_atomic; exchange them and use the lower");
  }

  std::optional<Buffers> remote_memory() {
    uint32_t right = IBV_ACCESS_REMOTE_WRITE;
    if (fetches(request_.opcode))
      right = is_atomic(request_.opcode) ? IBV_ACCESS_REMOTE_ATOMIC : IBV_ACCESS_REMOTE_READ;
    const ibv_sge bytes{request_.remote_address, static_cast<uint32_t>(request_.length),
                        request_.rkey ^ remote_key_bit};
    const Rule rule = transport_ == Transport::uc ? Rule(38) : Rule(31);
    if (transport_ != Transport::srd && !(target_.access & right)) {
      broke(rule, "the peer's QP lacks the remote right for this operation; add it to qp_access_flags");
      return std::nullopt;
    }
    auto remote = Buffers::registered(peer_, {&bytes, 1}, receiver_.domain, right);
    if (!remote)
      broke(rule, "the rkey does not cover the remote bytes with this right; check rkey, range and access");
    return remote;
  }

  // In the first half: a program may be waiting on the last bytes, and should find damage, not hang.
  std::optional<size_t> byte_to_damage() {
    if (request_.length == 0 ||
        !qp_.happens(std::max({nic().profile.corrupt, faults_.corrupt, request_.corrupt})))
      return std::nullopt;
    return qp_.random() % ((request_.length + 1) / 2);
  }

  bool put_payload(const Buffers& remote) {
    const std::optional<size_t> damaged = byte_to_damage();
    if (!damaged) return copy_to_peer(peer_, target_, remote, local_);
    std::vector<std::byte> bytes = local_.gather();
    const Buffers copy(bytes.data(), bytes.size());
    copy.damage_byte(*damaged);
    return copy_to_peer(peer_, target_, remote, copy);
  }

  Outcome fetch(const Buffers& remote) {
    SharedMutex::Lock alone;
    if (is_atomic(request_.opcode)) {
      alone = peer_.atomics_mutex.lock_unless_frozen();
      if (!alone) return behind_a_frozen_sender;
    }
    const bool copied =
        is_atomic(request_.opcode) ? apply_atomic(remote) : copy_from_peer(peer_, target_, remote, local_);
    if (!copied) return lost(qp_, IBV_WC_RETRY_EXC_ERR);
    if (const auto damaged = byte_to_damage()) local_.damage_byte(*damaged);
    return {};
  }

  bool apply_atomic(const Buffers& remote) {
    uint64_t value = 0;
    const Buffers word(&value, sizeof(value));
    if (!copy_from_peer(peer_, target_, remote, word)) return false;
    std::memcpy(local_.pieces()[0].iov_base, &value, sizeof(value));
    if (request_.opcode == IBV_WR_ATOMIC_CMP_AND_SWP && value != request_.compare_add) return true;
    if (qp_.happens(nic().profile.lost_updates)) return true;
    value = request_.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? request_.swap : value + request_.compare_add;
    return copy_to_peer(peer_, target_, remote, word);
  }

  Outcome write(const Buffers& remote) {
    const bool notifies = has_immediate(request_.opcode);
    if (notifies && !take_receive()) return receiver_not_ready();
    if (!put_payload(remote)) return lost(qp_, IBV_WC_RETRY_EXC_ERR);
    if (notifies) complete_receive(IBV_WC_RECV_RDMA_WITH_IMM, request_.length);
    return {};
  }

  Outcome send() {
    if (!take_receive()) return receiver_not_ready();
    const size_t header = transport_ == Transport::ud ? grh_bytes : 0;
    if (!receive_buffers_) {
      broke(31,
            "a RECV buffer is outside the region of its lkey, in another PD, or lacks LOCAL_WRITE; check the "
            "SGE");
      return fail_receive(IBV_WC_LOC_PROT_ERR, IBV_WC_REM_OP_ERR);
    }
    if (receive_buffers_->length() < header + request_.length) {
      broke(41, "a RECV of " + std::to_string(receive_buffers_->length()) + " bytes met a message of " +
                    std::to_string(request_.length) + "; post room for the payload, plus 40 bytes on UD");
      return fail_receive(IBV_WC_LOC_LEN_ERR, IBV_WC_REM_INV_REQ_ERR);
    }
    if (has_routing_header()) put_routing_header();
    if (!put_payload(receive_buffers_->slice(header, request_.length)))
      return lost(qp_, IBV_WC_RETRY_EXC_ERR);
    complete_receive(IBV_WC_RECV, header + request_.length);
    return {};
  }

  [[nodiscard]] bool has_routing_header() const { return transport_ == Transport::ud && address_.is_global; }

  void put_routing_header() {
    constexpr uint32_t ip_version = 6U << 28;
    constexpr uint8_t infiniband_transport = 0x1b;
    const ibv_global_route& route = address_.grh;
    ibv_grh header{.version_tclass_flow = htobe32(ip_version | route.traffic_class << 20 | route.flow_label),
                   .paylen = htobe16(request_.length),
                   .next_hdr = infiniband_transport,
                   .hop_limit = route.hop_limit,
                   .sgid = source_gid().gid,
                   .dgid = route.dgid};
    copy_to_peer(peer_, target_, receive_buffers_->slice(0, grh_bytes), {&header, grh_bytes});
  }

  bool take_receive() {
    auto& ring = peer_.at<ReceiveRing>(receiver_.receives);
    const auto lock = receiver_.uses_srq ? ring.mutex.lock_unless_frozen() : SharedMutex::Lock();
    if ((receiver_.uses_srq && !lock) || ring.taken == ring.posted) return false;
    Receive& receive = ring.at(ring.taken);
    receive_wr_id_ = receive.wr_id;
    receive_buffers_ = Buffers::registered(peer_, receive.sges(), ring.domain, IBV_ACCESS_LOCAL_WRITE);
    ring.taken.store(ring.taken + 1, std::memory_order_release);
    return true;
  }

  Outcome receiver_not_ready() {
    ++peer_.ports[target_.port].out_of_buffer;
    if (!is_reliable(transport_)) return lost(qp_, IBV_WC_RNR_RETRY_EXC_ERR);
    // A killed process leaves its QPs in RTS, and would be retried for ever.
    if (&peer_ != &nic().tables && nic().node.find_peer(peer_.node).get() != &peer_)
      return lost(qp_, IBV_WC_RETRY_EXC_ERR);
    if (qp_.attributes.rnr_retry != endless_rnr_retries &&
        request_.rnr_attempts++ >= qp_.attributes.rnr_retry) {
      broke(36, "a message found no RECV and ran out of retries; post RECVs first and use credits");
      return {IBV_WC_RNR_RETRY_EXC_ERR};
    }
    qp_.send_queue.counters.add(rnr_retries);
    // SRD has no timer to set, and takes the shortest.
    return {.retry_after = rnr_delay(transport_ == Transport::srd ? 1 : target_.min_rnr_timer)};
  }

  Outcome fail_receive(ibv_wc_status at_receiver, ibv_wc_status at_sender) {
    peer_.complete_receive(receiver_, bare_completion(receive_wr_id_, at_receiver, target_.number),
                           request_.arrives_at);
    if (transport_ != Transport::srd && transport_ != Transport::dc) peer_.enter_error_state(target_);
    return lost(qp_, at_sender);
  }

  void complete_receive(ibv_wc_opcode opcode, uint32_t length) {
    ibv_wc wc = bare_completion(receive_wr_id_, IBV_WC_SUCCESS, target_.number);
    wc.opcode = opcode;
    wc.byte_len = length;
    wc.src_qp = qp_.record.number;
    wc.sl = address_.sl;
    if (nic().profile.infiniband()) wc.slid = nic().tables.lid(qp_.port());
    if (has_routing_header()) wc.wc_flags |= IBV_WC_GRH;
    if (has_immediate(request_.opcode)) {
      wc.wc_flags |= IBV_WC_WITH_IMM;
      wc.imm_data = request_.immediate;
    }
    peer_.complete_receive(receiver_, wc, request_.arrives_at);
  }

  QueuePair& qp_;
  Request& request_;
  const Buffers& local_;
  Tables& peer_;
  QpRecord& target_;
  QpRecord& receiver_;
  const Transport transport_;
  const ibv_ah_attr& address_;
  const PathFaults faults_;
  uint64_t receive_wr_id_ = 0;
  std::optional<Buffers> receive_buffers_;
};

// The request's own memory, looked at only now, as a NIC would (rule 6).
std::optional<Buffers> local_buffers(const QueuePair& qp, Request& request) {
  if (request.inlined) return Buffers(request.inline_data.data(), request.inline_data.size());
  auto buffers = Buffers::registered(nic().tables, request.sges(), qp.record.domain, 0);
  if (!buffers) {
    broken_rule(6, qp.port(),
                "a region was deregistered under an outstanding request; poll its completion first");
  } else if (!fetches(request.opcode) && buffers->fingerprint() != request.fingerprint) {
    broken_rule(6, qp.port(),
                "a buffer changed under an outstanding request; poll its completion first, or inline it");
    request.fingerprint = buffers->fingerprint();
  }
  return buffers;
}

}  // namespace

Outcome deliver(QueuePair& qp, Request& request) {
  if (request.fault != IBV_WC_SUCCESS) return {request.fault};
  if (request.address && request.address->destroyed) {
    broken_rule(6, qp.port(),
                "an address handle was destroyed under an outstanding request; poll its completion first");
    return {IBV_WC_LOC_QP_OP_ERR};
  }
  const std::optional<Buffers> local = local_buffers(qp, request);
  if (!local) return {IBV_WC_LOC_PROT_ERR};
  const bool lost_on_the_way = !is_reliable(qp.record.transport) && qp.happens(nic().profile.loss);
  if (lost_on_the_way || !qp.route.aim(request.remote_qp)) {
    const bool lacks_only_the_qp = qp.record.transport == Transport::srd && qp.route.tables;
    return Delivery::lost(qp, lacks_only_the_qp ? IBV_WC_REM_INV_RD_REQ_ERR : IBV_WC_RETRY_EXC_ERR);
  }
  const auto lock = qp.route.target->mutex.lock_unless_frozen();
  if (!lock)
    return qp.route.target->owner ? behind_a_frozen_sender : Delivery::lost(qp, IBV_WC_RETRY_EXC_ERR);
  return Delivery(qp, request, *local).run();
}

}  // namespace simnic
