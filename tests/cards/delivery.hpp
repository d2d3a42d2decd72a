// Carries out a request that a QP has admitted.
#pragma once

#include "tests/cards/card.hpp"

namespace cards {

// What a request reaches. It is all the QP's, except on XRC, where it is the SRQ's.
struct Target {
  uint32_t qp_number = 0;
  Admission admission;
  const Pd* pd = nullptr;
  Cq* cq = nullptr;
  Srq* srq = nullptr;
  ReceiveRing* receives = nullptr;
  uint32_t user_index = 0;
  uint32_t room_in_completion = 0;
  int creating_thread = 0;
};

Answer deliver(Card& card, const Target& target, const Header& header, Bytes payload, Buffer& fetched);

// Reports a broken rule, and refuses the request.
Answer reject(uint32_t qp_number, ibv_wc_status status, const std::string& what);

}  // namespace cards
