// The side of the transport that requests arrive at.
#pragma once

#include "tests/cards/card.hpp"

namespace cards {

// The caller holds the card's state_mutex. A READ or an atomic leaves its data in `fetched`.
Answer respond(Card& card, const Header& header, Bytes payload, Buffer& fetched);

// The PSN of the request that follows this one.
uint32_t psn_after(const Header& header);

}  // namespace cards
