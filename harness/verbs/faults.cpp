#include "harness/verbs/faults.hpp"

#include <fmt/format.h>

#include "common/error.hpp"
#include "harness/verbs/calls.hpp"
#include "harness/verbs/events.hpp"
#include "harness/verbs/handles.hpp"

namespace rdmabench {
namespace {

struct StatusNote {
  const char* name;
  const char* causes;
};

StatusNote note_on(ibv_wc_status status) {
  constexpr const char* unreachable_memory =
      "the NIC could not reach registered memory; check the IOMMU and PCIe ACS settings, and see dmesg";
  switch (status) {
    case IBV_WC_RETRY_EXC_ERR:
      return {
          "IBV_WC_RETRY_EXC_ERR",
          "the peer did not answer; 'rdmabench doctor --peer' tests the path. On RoCE, check that the two "
          "addresses can ping each other at the full MTU and that no firewall drops UDP port 4791. On "
          "InfiniBand, check ibping and the partition"};
    case IBV_WC_RNR_RETRY_EXC_ERR:
      return {"IBV_WC_RNR_RETRY_EXC_ERR",
              "the peer had no RECV posted, so its process is stalled or has failed"};
    case IBV_WC_WR_FLUSH_ERR:
      return {"IBV_WC_WR_FLUSH_ERR",
              "the QP had already failed: the peer closed the connection, or a packet could not be sent, as "
              "when it is over the route's MTU; see dmesg at both ends"};
    case IBV_WC_REM_ACCESS_ERR:
      return {
          "IBV_WC_REM_ACCESS_ERR",
          "the peer's NIC refused the key or the address, or could not reach the memory; see dmesg there"};
    case IBV_WC_REM_INV_REQ_ERR:
      return {
          "IBV_WC_REM_INV_REQ_ERR",
          "the peer's NIC refused the request: the ends' MTUs differ, or it has fewer READ resources than it "
          "said; try a lower --mtu or --read-depth"};
    case IBV_WC_REM_OP_ERR:
      return {"IBV_WC_REM_OP_ERR", "the peer's NIC failed to carry out the request; see dmesg there"};
    case IBV_WC_REM_INV_RD_REQ_ERR:
      return {"IBV_WC_REM_INV_RD_REQ_ERR", "the peer's NIC knows no such destination; see dmesg there"};
    case IBV_WC_REM_ABORT_ERR:
      return {"IBV_WC_REM_ABORT_ERR", "the peer's NIC gave up on the request; see dmesg there"};
    case IBV_WC_LOC_PROT_ERR:
      return {"IBV_WC_LOC_PROT_ERR", unreachable_memory};
    case IBV_WC_LOC_ACCESS_ERR:
      return {"IBV_WC_LOC_ACCESS_ERR", unreachable_memory};
    case IBV_WC_LOC_LEN_ERR:
      return {"IBV_WC_LOC_LEN_ERR",
              "the message was too long for the port or for the RECV; check that the ends' MTUs agree"};
    case IBV_WC_LOC_QP_OP_ERR:
      return {"IBV_WC_LOC_QP_OP_ERR", "the NIC does not take this request on this QP; try --inline off"};
    case IBV_WC_BAD_RESP_ERR:
      return {
          "IBV_WC_BAD_RESP_ERR",
          "the answer did not fit the request; check that the ends' MTUs agree, and suspect the firmware"};
    case IBV_WC_RESP_TIMEOUT_ERR:
      return {"IBV_WC_RESP_TIMEOUT_ERR", "the peer stopped answering; check the link and the peer"};
    case IBV_WC_FATAL_ERR:
      return {"IBV_WC_FATAL_ERR", "the NIC has failed or is being reset; see dmesg"};
    case IBV_WC_GENERAL_ERR:
      return {"IBV_WC_GENERAL_ERR",
              "a fault in the NIC, its firmware or its driver is likely; see dmesg, and the port's error "
              "counters"};
    default:
      return {"a rare status", "see dmesg, and the port's error counters"};
  }
}

const char* name_of(Tag tag) {
  return tag == Tag::send      ? "a request"
         : tag == Tag::receive ? "a RECV"
         : tag == Tag::credit  ? "a credit"
                               : "the closing READ";
}

}  // namespace

void fail_completion(const ibv_wc& completion) {
  const StatusNote note = note_on(completion.status);
  throw CompletionFault(
      fmt::format("{} completed with '{}' ({}, status {}, vendor error {:#x}) on QP {:#x}",
                  name_of(tag_of(completion.wr_id)), ibv_wc_status_str(completion.status), note.name,
                  static_cast<int>(completion.status), completion.vendor_err, completion.qp_num),
      note.causes, completion);
}

void fail_poll() {
  throw DeviceFault("polling the CQ failed, so it is damaged; see dmesg");
}

void fail_post_receive(int result) {
  throw DeviceFault(
      fmt::format("posting a RECV failed: {}; see dmesg", verb_error(result == 0 ? EINVAL : result)));
}

void fail_post_send(int result, const ibv_qp* qp, const ibv_send_wr& request) {
  const bool iwarp = qp->context != nullptr && qp->context->device->transport_type == IBV_TRANSPORT_IWARP;
  if (iwarp && request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM && std::abs(result) != ENOMEM) {
    throw Unsupported("this iWARP device has no WRITE with immediate data");
  }
  throw DeviceFault(fmt::format("posting a request failed on QP {:#x}: {}; see dmesg at both ends",
                                qp->qp_num,
                                result == 0 ? "part of the list was refused" : verb_error(result)));
}

}  // namespace rdmabench
