// The layouts of EFA's WQEs and CQEs, which no installed header has. All of them are little-endian.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace cards::efa {

enum class Opcode : uint8_t { send, read, write };

// A program reads these as vendor_err.
enum class Status : uint8_t {
  ok = 0,
  flushed = 1,
  unsupported_operation = 3,
  invalid_ah = 4,
  invalid_lkey = 5,
  too_long = 6,
  bad_remote_address = 7,
  bad_destination_qp = 9,
  receiver_not_ready = 10,
  receive_too_short = 11,
  bad_remote_status = 12,
  unresponsive = 13,
  unknown_peer = 14,
  unreachable = 15,
};

constexpr uint32_t key_mask = 0xffffff;

struct MemoryRange {
  uint32_t length;
  uint32_t key;
  uint64_t address;
};

struct SendWqe {
  // Of `kind`, whose low bits are the opcode.
  static constexpr uint8_t opcode_mask = 0xf;
  static constexpr uint8_t with_immediate = 0x10;
  static constexpr uint8_t is_inline = 0x20;
  static constexpr uint8_t is_metadata = 0x80;
  // Of `framing`.
  static constexpr uint8_t phase = 1;
  static constexpr uint8_t whole_and_signalled = 0x1c;

  uint16_t request_id;
  uint8_t kind;
  uint8_t framing;
  uint16_t destination_qp;
  uint16_t count;  // of inline bytes, or else of local ranges
  uint32_t immediate;
  uint16_t ah;
  uint16_t hints;
  uint32_t qkey;
  std::array<std::byte, 12> reserved;
  std::array<MemoryRange, 2> ranges;  // or inline data; a READ's or a WRITE's first is the remote one
};
static_assert(sizeof(SendWqe) == 64);

// A RECV takes one for each of its segments.
struct ReceiveDescriptor {
  static constexpr uint32_t is_last = 1U << 31;

  uint64_t address;
  uint16_t request_id;
  uint16_t length;
  uint32_t key_and_flags;
};
static_assert(sizeof(ReceiveDescriptor) == 16);

// A CQ has either the first 16 bytes of each, or all 32. A send queue's fills only the first four fields.
struct Cqe {
  // Of `flags`, whose lowest bit is the phase.
  static constexpr uint8_t of_send_queue = 2;
  static constexpr uint8_t of_receive_queue = 4;
  static constexpr uint8_t with_immediate = 8;
  static constexpr int opcode_shift = 4;
  static constexpr uint16_t no_ah = 0xffff;

  uint16_t request_id;
  Status status;
  uint8_t flags;
  uint16_t qp_number;
  uint16_t length;
  uint16_t ah;
  uint16_t source_qp;
  uint32_t immediate;
  std::array<uint8_t, 16> more;  // the top half of a WRITE's length, or an unknown sender's GID
};
static_assert(sizeof(Cqe) == 32);

}  // namespace cards::efa
