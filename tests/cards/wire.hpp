// What travels between a requester and a responder.
#pragma once

#include <span>
#include <vector>

#include "tests/cards/port.hpp"

namespace cards {

using Bytes = std::span<const std::byte>;
using Buffer = std::vector<std::byte>;

// A QP's type. Verbs has only one number for all the vendors' own.
enum class Service : uint8_t { rc, uc, ud, srd, dci, dct, xrc_send, xrc_recv };

inline const char* name_of(Service service) {
  constexpr std::array names{"RC", "UC", "UD", "SRD", "DCI", "DCT", "XRC_SEND", "XRC_RECV"};
  return names.at(static_cast<size_t>(service));
}

inline bool is_reliable(Service service) {
  return service != Service::uc && service != Service::ud;
}

inline bool is_datagram(Service service) {
  return service == Service::ud || service == Service::srd;
}

enum class Operation : uint8_t { nothing, send, write, read, compare_swap, fetch_add };

// An XRC domain is a file's inode. A private one has no device, and a number that no other has.
struct Domain {
  uint64_t device = 0;
  uint64_t inode = 0;

  bool operator==(const Domain&) const = default;
};

// What a responder's QP allows.
struct Admission {
  uint32_t access = 0;
  bool may_fetch = false;
  uint8_t rnr_timer = 0;
  Domain domain;
};

struct Answer {
  enum class Kind : uint8_t { none, done, not_ready, refused };
  Kind kind = Kind::none;
  ibv_wc_status status = IBV_WC_SUCCESS;  // the requester's, if refused
  bool has_failed_receive = false;        // it was refused for a RECV, which completed in error
  Admission admission;
};

// Several processes may share an XRC domain. A request whose QP is in one and whose SRQ is in another takes
// three legs: the QP admits it, the SRQ is delivered it, and the QP settles it.
enum class Leg : uint8_t { whole, admit, deliver, settle, find_domain, find_shared_qp };

struct Header {
  Operation operation = Operation::nothing;
  bool solicited = false;
  bool has_immediate = false;
  uint32_t immediate = 0;  // in network order
  uint32_t remote_key = 0;
  uint64_t remote_address = 0;
  uint64_t compare = 0;
  uint64_t swap_or_add = 0;
  uint32_t srq_number = 0;  // on XRC
  uint64_t dc_key = 0;
  // A datagram's or a DCI's WQE gives these three, and otherwise the QP does.
  Path path{};
  uint32_t destination_qp = 0;
  uint32_t qkey = 0;
  // The requester fills in the rest.
  uint32_t source_qp = 0;
  Service service = Service::rc;
  uint32_t psn = 0;
  uint32_t mtu = 0;
  uint32_t length = 0;
  uint32_t tail_at = 0;  // unless it is 0, the payload is only the end of a WRITE, and the rest comes later
  Leg leg = Leg::whole;
  Answer last_leg;

  bool is_atomic() const { return operation == Operation::compare_swap || operation == Operation::fetch_add; }
  bool fetches() const { return operation == Operation::read || is_atomic(); }
  bool takes_receive() const { return operation == Operation::send || has_immediate; }
};

}  // namespace cards
