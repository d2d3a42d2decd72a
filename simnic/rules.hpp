// The rules of real NICs that the simulated one enforces. `rdmabench list rules` prints this table.
#pragma once

#include <array>
#include <cstddef>

namespace simnic {

struct RuleText {
  int number;  // users see it in messages, so it never changes
  const char* requirement;
  const char* outcome;  // of breaking it
};

// Those of SRD, DC and XRC come from the drivers' source, and have not been compared with hardware.
inline constexpr auto rules = std::to_array<RuleText>({
    {1, "Do not post to a full queue. A slot is free only once its completion, or a later one, is polled.",
     "ENOMEM"},
    {2, "Signal often enough. The queue's depth must be at least the signal interval - 1 + the postlist.",
     "ENOMEM"},
    {4, "Keep within the queue's number of SGEs. An SRD READ or WRITE has one.",
     "ENOMEM; EINVAL for a RECV and on SRD"},
    {5, "Pass a real bad_wr. When a post fails, the requests before bad_wr have been posted.", "EINVAL"},
    {6,
     "Leave a buffer, its region and its address handle alone while a request uses them. Only the first and "
     "last 8 bytes of each SGE are watched.",
     "the changed bytes are sent; IBV_WC_LOC_PROT_ERR; IBV_WC_LOC_QP_OP_ERR"},
    {8, "Do not overrun a CQ.", "every later poll fails, and IBV_EVENT_CQ_ERR is raised"},
    {10,
     "Use only what the transport has. UD has SEND, and UC has SEND and WRITE. UD, UC and SRD have no fence. "
     "A DCT or an XRC receive QP cannot send.",
     "IBV_WC_LOC_QP_OP_ERR; EINVAL"},
    {11, "Keep inline data within the QP's max_inline_data.", "ENOMEM"},
    {13, "Do not inline a READ, an atomic or an SRD WRITE.", "IBV_WC_LOC_QP_OP_ERR; EINVAL on SRD"},
    {15, "Send an empty message with no SGE, and not with an SGE of length 0.", "IBV_WC_LOC_LEN_ERR"},
    {26,
     "Use only the ibv_wr_* operations that the QP was created with. All of DC, and SRD's READ and WRITE, "
     "need those calls.",
     "EINVAL, and the batch is cancelled"},
    {28, "Use atomics only if the device has them.", "IBV_WC_LOC_QP_OP_ERR"},
    {29,
     "Give each QP transition exactly its attributes. SRD takes those of UD, and rnr_retry. A DCT goes no "
     "further than RTR.",
     "EINVAL; EOPNOTSUPP for an extra attribute on SRD"},
    {30,
     "Post RECVs from INIT on, and sends in RTS. The peer must have reached RTR, and the 24-bit PSNs must "
     "match.",
     "EINVAL; ENOMEM; IBV_WC_RETRY_EXC_ERR"},
    {31,
     "Use keys that cover the bytes, and grant remote rights on both the region and the QP. Ask for no right "
     "that the device lacks. On XRC the rkey must be of the SRQ's PD. A dma-buf region takes only rights and "
     "relaxed ordering, and its iova and offset must agree within a page.",
     "EINVAL; EOPNOTSUPP; IBV_WC_LOC_PROT_ERR; IBV_WC_REM_ACCESS_ERR"},
    {32,
     "Keep max_dest_rd_atomic within the device's limit, and above 0 on a QP that serves READs or atomics.",
     "EINVAL; IBV_WC_REM_INV_REQ_ERR"},
    {33,
     "Keep max_rd_atomic within the device's limit and the peer's max_dest_rd_atomic, and above 0 on a QP "
     "that posts READs or atomics.",
     "EINVAL; IBV_WC_REM_INV_REQ_ERR; IBV_WC_LOC_QP_OP_ERR"},
    {34, "Use the same path MTU at both ends, within the port's. Keep messages within max_msg_sz.",
     "EINVAL; IBV_WC_RETRY_EXC_ERR; IBV_WC_LOC_LEN_ERR"},
    {36, "Post a RECV for a reliable message before its rnr_retry runs out. A count of 7 never runs out.",
     "IBV_WC_RNR_RETRY_EXC_ERR"},
    {37, "Post a RECV before a UC or UD message arrives.",
     "the message is lost, which counts as dropped_messages and is not reported"},
    {38, "Give a UC WRITE a valid rkey.", "the WRITE succeeds and writes nothing"},
    {39,
     "Post RECVs to the SRQ if the QP has one, and never to a DCI or an XRC QP. Every XRC request must name "
     "an SRQ in the receive QP's domain.",
     "EINVAL; IBV_WC_REM_INV_REQ_ERR"},
    {40, "Keep a UD message within the MTU.", "IBV_WC_LOC_LEN_ERR"},
    {41, "Post RECVs that hold the whole message, and 40 more bytes on UD.",
     "IBV_WC_LOC_LEN_ERR at the receiver"},
    {42, "Send with the receiver's qkey, or the DCT's access key. A qkey's top bit must be clear.",
     "a UD message is lost; IBV_WC_REM_INV_RD_REQ_ERR on SRD; IBV_WC_REM_ACCESS_ERR on DC; EPERM"},
    {44,
     "Address the peer by its LID on InfiniBand, and by its GID and RoCE version on Ethernet. The target of "
     "an SRD READ or WRITE needs an address handle for the initiator in its PD. A DC request must name a "
     "stream that its DCI has.",
     "EINVAL; IBV_WC_RETRY_EXC_ERR; IBV_WC_REM_OP_ERR on SRD"},
    {45, "Name a port and a pkey index that exist.", "EINVAL"},
    {47, "Name a GID index that is in use. The table may have holes.", "EINVAL"},
    {58, "Give an atomic one SGE of 8 bytes, and a target that is aligned to 8 bytes.",
     "IBV_WC_REM_INV_REQ_ERR"},
    {62, "Register no more memory than the memlock limit, if the profile has one.", "ENOMEM"},
    {68, "Do not read byte_len from a SEND's or a WRITE's completion, or imm_data without its flag.",
     "you read 0xdeadbeef, which is not reported"},
    {69, "Acknowledge a CQ's events before you destroy it.",
     "it is only reported, where libibverbs would block for ever"},
    {70, "Destroy QPs before their CQs and SRQs, CQs before their channel, and PDs and XRC domains last.",
     "EBUSY"},
});

// A rule, by its number. Code that names a number that is not in the table does not compile.
class Rule {
 public:
  consteval Rule(int number) {  // NOLINT(google-explicit-constructor): callers write the bare number
    while (rules.at(index_).number != number) ++index_;
  }

  [[nodiscard]] size_t index() const { return index_; }
  [[nodiscard]] int number() const { return rules[index_].number; }

 private:
  size_t index_ = 0;
};

}  // namespace simnic
