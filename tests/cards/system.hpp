// Time and threads, in forms that are safe inside the card's signal handlers.
#pragma once

#include <chrono>
#include <functional>

namespace cards {

using Nanoseconds = std::chrono::nanoseconds;

// A system call, because the usual clock reads the TSC, which faults in a thread that the meter counts.
Nanoseconds monotonic_time();

int this_thread_id();

// The thread takes none of the program's signals, and is not bound to the CPU of the thread that starts it.
void start_card_thread(std::function<void()> work);

}  // namespace cards
