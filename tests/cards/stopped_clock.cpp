#include "tests/cards/stopped_clock.hpp"

#include <sys/prctl.h>
#include <x86intrin.h>

#include "tests/cards/messages.hpp"

namespace cards {
namespace {

constexpr uint64_t ticks_per_reading = 100;

// It is 0 while the clock runs.
[[gnu::tls_model("initial-exec")]] constinit thread_local uint64_t stopped_ticks = 0;

// Of rdtsc or rdtscp, and 0 for any other instruction.
int length_of_reading(const mcontext_t& machine) {
  const auto* code = reinterpret_cast<const uint8_t*>(machine.gregs[REG_RIP]);
  if (code[0] != 0x0f) return 0;
  return code[1] == 0x31 ? 2 : code[1] == 0x01 && code[2] == 0xf9 ? 3 : 0;
}

}  // namespace

void stop_clock() {
  if (stopped_ticks != 0) return;
  stopped_ticks = __rdtsc();
  if (prctl(PR_SET_TSC, PR_TSC_SIGSEGV) != 0)
    die("this kernel cannot make the TSC fault, which the meter needs");
}

void restart_clock() {
  prctl(PR_SET_TSC, PR_TSC_ENABLE);
  stopped_ticks = 0;
}

bool is_reading_stopped_clock(const mcontext_t& machine) {
  // A new thread inherits the fault, and so only the kernel knows.
  int mode = PR_TSC_ENABLE;
  prctl(PR_GET_TSC, &mode);
  return mode == PR_TSC_SIGSEGV && length_of_reading(machine) != 0;
}

void answer_clock_reading(mcontext_t& machine) {
  // A thread that only inherited the fault runs the instruction again, on the real clock.
  if (stopped_ticks == 0) return restart_clock();
  const int length = length_of_reading(machine);
  stopped_ticks += ticks_per_reading;
  machine.gregs[REG_RAX] = static_cast<uint32_t>(stopped_ticks);
  machine.gregs[REG_RDX] = static_cast<uint32_t>(stopped_ticks >> 32);
  if (length == 3) machine.gregs[REG_RCX] = 0;
  machine.gregs[REG_RIP] += length;
}

}  // namespace cards
