// SRD's requester, which uses all the freedom that SRD has. Requests change places, some sit out later
// doorbells before they travel or complete, and the last word of some WRITEs lands well before the rest.
// What befalls a request depends only on CARD_SEED and on how many the QP has had before it.
//
// A hold also ends after CARD_HOLD, so a test that needs the same order in every run sets a long one. A WRITE
// within one aligned word is never torn. Nothing is held or torn under CARD_COUNT, CARD_TIME or a pace.
#pragma once

#include "tests/cards/requester.hpp"

namespace cards {

// The caller holds a CardLock for each of these.
Progress serve_out_of_order(Card& card, Qp& qp, uint64_t most);
// Ends the holds that have lasted CARD_HOLD, since the program may ring no further doorbell.
void release_overdue_flights(Qp& qp);
void flush_flights(Qp& qp);

// The key=value pairs for CARD_LOG.
std::string describe_reordering(const Qp& qp);

}  // namespace cards
