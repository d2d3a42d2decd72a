// CARD_TIME: the CPU time that a sending thread spends on a request, without the card's.
//
// A fault costs a hundred requests' time, so here the doorbell pages are ordinary memory. The card runs in
// the sending thread when that has nothing left to do, which it shows by an empty ibv_poll_cq or by
// sched_yield. The time from one such run to the next is the program's and the provider's.
#pragma once

#include <infiniband/verbs.h>

namespace cards {

// The result is printed when the process exits.
void start_stopwatch();

// Neither does anything before start_stopwatch().
void watch_empty_polls(ibv_context& context);
// True if the card completed requests on QPs that this thread made.
bool run_card_off_the_clock();

}  // namespace cards
