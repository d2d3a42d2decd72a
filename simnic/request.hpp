// A send request as the NIC holds it between the post and the delivery.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "simnic/context.hpp"

namespace simnic {

constexpr bool is_atomic(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

constexpr bool is_send(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM;
}

// The data travels from the responder to the requester.
constexpr bool fetches(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_RDMA_READ || is_atomic(opcode);
}

constexpr bool has_immediate(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

constexpr bool consumes_receive(ibv_wr_opcode opcode) {
  return opcode >= IBV_WR_RDMA_WRITE_WITH_IMM && opcode <= IBV_WR_SEND_WITH_IMM;
}

// By ibv_wr_opcode. These are all the operations that the NIC has.
constexpr std::array completion_opcodes = {IBV_WC_RDMA_WRITE, IBV_WC_RDMA_WRITE, IBV_WC_SEND,     IBV_WC_SEND,
                                           IBV_WC_RDMA_READ,  IBV_WC_COMP_SWAP,  IBV_WC_FETCH_ADD};

inline bool transport_allows(Transport transport, ibv_wr_opcode opcode) {
  if (opcode >= completion_opcodes.size()) return false;
  if (is_send(opcode)) return true;
  if (transport == Transport::srd)
    return fetches(opcode) ? !is_atomic(opcode) && nic().profile.srd_read : nic().profile.srd_write;
  return is_reliable(transport) || (transport == Transport::uc && !fetches(opcode));
}

// Where a request of a connectionless transport goes.
struct Destination {
  ibv_ah* ah = nullptr;
  uint32_t qp = 0;
  uint64_t key = 0;  // a qkey, or a DCT's
  uint16_t stream = 0;
};

// A request from ibv_wr_*. An ibv_send_wr alone cannot hold both a destination and a remote address.
struct BuiltRequest : ibv_send_wr {
  Destination destination;
};

struct Request {
  uint64_t wr_id = 0;
  uint64_t number = 0;  // its place among the QP's requests, from 1
  ibv_wr_opcode opcode = IBV_WR_SEND;
  ibv_wc_status fault = IBV_WC_SUCCESS;  // known at the post, reported in the completion
  bool signaled = false;
  bool fenced = false;
  bool inlined = false;
  uint8_t rnr_attempts = 0;
  uint32_t immediate = 0;

  uint64_t length = 0;
  uint32_t posted_sges = 0;
  uint32_t sge_count = 0;  // none once the data is inline
  std::array<ibv_sge, max_sges> sge_storage;
  std::vector<std::byte> inline_data;
  uint64_t fingerprint = 0;  // of the buffers when posted (rule 6)

  uint64_t remote_address = 0;
  uint32_t rkey = 0;
  uint64_t compare_add = 0;
  uint64_t swap = 0;
  uint32_t remote_qp = 0;
  uint32_t remote_srq = 0;
  uint16_t stream = 0;
  uint64_t key = 0;
  std::shared_ptr<Address> address;  // only where the transport is connectionless

  double stretch = 1;  // these two are an anomaly's
  double corrupt = 0;

  Time ready_at = 0;  // through the NIC's pipeline
  Time reconnection = 0;
  Time copy_at = 0;
  Time arrives_at = 0;
  Time completes_at = 0;

  [[nodiscard]] std::span<const ibv_sge> sges() const { return {sge_storage.data(), sge_count}; }
};

}  // namespace simnic
