#include "tests/cards/efa/completion_queue.hpp"

#include "tests/cards/command.hpp"
#include "tests/cards/efa/descriptors.hpp"

namespace cards::efa {
namespace {

Status status_of(const Completion& completion, const Port& port) {
  switch (completion.status) {
    case IBV_WC_SUCCESS:
      return Status::ok;
    case IBV_WC_WR_FLUSH_ERR:
      return Status::flushed;
    case IBV_WC_LOC_QP_OP_ERR:
      return static_cast<Status>(completion.request->card_syndrome);
    case IBV_WC_LOC_PROT_ERR:
      return Status::invalid_lkey;
    case IBV_WC_LOC_LEN_ERR:
      return Status::too_long;
    case IBV_WC_REM_ACCESS_ERR:
      return Status::bad_remote_address;
    case IBV_WC_REM_INV_RD_REQ_ERR:
      return Status::bad_destination_qp;
    case IBV_WC_RNR_RETRY_EXC_ERR:
      return Status::receiver_not_ready;
    case IBV_WC_REM_INV_REQ_ERR:
      return Status::receive_too_short;
    case IBV_WC_BAD_RESP_ERR:
      return Status::bad_remote_status;
    case IBV_WC_REM_OP_ERR:
      return Status::unknown_peer;
    case IBV_WC_RESP_TIMEOUT_ERR:
      return port.is_reached_by(completion.request->header.path) ? Status::unresponsive : Status::unreachable;
    default:
      die("status {} is not one of EFA's", static_cast<int>(completion.status));
  }
}

void describe_arrival(const Completion& completion, const std::optional<Gid>& source, Cqe& cqe) {
  const Header& arrival = *completion.arrival;
  cqe.length = completion.length;
  cqe.ah = completion.source_ah.value_or(Cqe::no_ah);
  cqe.source_qp = arrival.source_qp;
  if (arrival.has_immediate) {
    cqe.flags |= Cqe::with_immediate;
    cqe.immediate = be32toh(arrival.immediate);
  }
  if (arrival.operation == Operation::write) {
    cqe.flags |= static_cast<uint8_t>(Opcode::write) << Cqe::opcode_shift;
    write_struct(std::as_writable_bytes(std::span(cqe.more)), static_cast<uint16_t>(completion.length >> 16));
  } else if (source && !completion.source_ah) {
    cqe.more = *source;
  }
}

}  // namespace

void CompletionQueue::push(const Completion& completion) {
  const bool is_send = completion.request != nullptr;
  Cqe cqe{.request_id = completion.index,
          .status = status_of(completion, port_),
          .flags = is_send ? Cqe::of_send_queue : Cqe::of_receive_queue,
          .qp_number = static_cast<uint16_t>(completion.qp_number)};
  if (is_send) cqe.flags |= (completion.request->card_opcode & 7) << Cqe::opcode_shift;
  if (completion.arrival != nullptr)
    describe_arrival(completion, layout_.with_source_gid ? std::optional(port_.gid(0).gid) : std::nullopt,
                     cqe);

  const size_t ring = sub_queue_of(completion.qp_number, is_send);
  const uint32_t count = produced_.at(ring)++;
  ++produced_in_all_;
  std::byte* slot = layout_.rings + (ring * layout_.entries + count % layout_.entries) * layout_.stride;
  // The first word has the phase, which hands the entry to the program, and so it comes last.
  cqe.flags |= 1 - count / layout_.entries % 2;
  const Bytes bytes = std::as_bytes(std::span(&cqe, 1)).first(layout_.stride);
  std::ranges::copy(bytes.subspan(sizeof(uint32_t)), slot + sizeof(uint32_t));
  __atomic_store_n(reinterpret_cast<uint32_t*>(slot), read_struct<uint32_t>(bytes), __ATOMIC_RELEASE);
}

}  // namespace cards::efa
