// Makes the calling thread's TSC all but stand still. Each reading faults, and is given a little more than
// the last.
#pragma once

#include <ucontext.h>

namespace cards {

void stop_clock();
// The TSC jumps to the real time.
void restart_clock();

// These two are for the fault's handler.
bool is_reading_stopped_clock(const mcontext_t& machine);
void answer_clock_reading(mcontext_t& machine);

}  // namespace cards
