// CARD_COUNT: the exact instructions that one thread spends on a request, in the program, the provider and
// libc. The thread is single-stepped with the x86 trap flag. The flag is off inside a signal handler, which
// is where the card runs, so the card is left out.
//
// A stepped thread is some 100,000 times slower than the other end, and so never finds a deep queue empty.
// Where there is only one message at a time, it is held after each doorbell until the answer is there. So a
// count has no idle polling in it, whatever the machine's load.
//
// From halfway through the skipped requests the TSC all but stands still. A loop that does its chores by the
// clock then does them as rarely as at full speed, and as often in every run.
#pragma once

#include <ucontext.h>

#include "tests/cards/card.hpp"

namespace cards {

// After the counted thread's doorbell it is the other end's turn.
struct Turn {
  uint32_t qp_number = 0;
  uint64_t arrivals_before = 0;
  bool awaits_answer = false;
};

// The card is locked for these three.
std::optional<Turn> meter_sees_doorbell(const Card& card, const Rung& rung);
void meter_sees_receive(const Card& card, int creating_thread);
void meter_sees_qp_go(const Qp& qp);

void give_turn(Card& card, const Turn& turn);

// A fault handler has done an instruction's work, and moved the instruction pointer past it.
void meter_sees_skip(mcontext_t& machine);
// True if the fault was a reading of a TSC that the meter has stopped, which has then been seen to.
bool meter_reads_clock(mcontext_t& machine);

}  // namespace cards
