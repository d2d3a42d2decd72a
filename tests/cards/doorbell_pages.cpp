#include "tests/cards/doorbell_pages.hpp"

#include <fmt/ranges.h>
#include <sys/mman.h>

#include <atomic>
#include <csignal>

#include "tests/cards/meter.hpp"
#include "tests/cards/requester.hpp"
#include "tests/cards/stopwatch.hpp"
#include "tests/cards/store_decoder.hpp"

namespace cards {
namespace {

constinit std::atomic<std::byte*> doorbell_pages = nullptr;
struct sigaction earlier_fault_action{};

void pass_fault_on(int number, siginfo_t* info, void* context) {
  if ((earlier_fault_action.sa_flags & SA_SIGINFO) != 0) {
    earlier_fault_action.sa_sigaction(number, info, context);
    return;
  }
  sigaction(SIGSEGV, &earlier_fault_action, nullptr);
  // A real fault happens again on return, but a signal that was sent does not.
  if (info->si_code <= 0) raise(SIGSEGV);
}

void take_store(const std::byte* address, mcontext_t& machine) {
  const auto* code = reinterpret_cast<const uint8_t*>(machine.gregs[REG_RIP]);
  const std::optional<Store> store = decode_store(machine);
  if (!store) {
    die("the instruction at {}, which begins {:02x}, touches a doorbell page, and is no plain store of 4, 8, "
        "16 "
        "or 32 bytes",
        static_cast<const void*>(code), fmt::join(std::span(code, 6), " "));
  }
  const size_t offset = address - doorbell_pages.load();
  Card& card = Card::get();
  std::optional<Turn> turn;
  {
    const CardLock lock(card);
    const Rung rung = card.driver->store(offset / page_size, offset % page_size, store->bytes());
    if (rung.qp != nullptr) {
      turn = meter_sees_doorbell(card, rung);
      serve(card, *rung.qp);
    }
  }
  if (turn) give_turn(card, *turn);
  machine.gregs[REG_RIP] += store->instruction_length;
  meter_sees_skip(machine);
}

// Such a fault is never inside malloc or the card, so the handler may allocate and lock.
void on_fault(int number, siginfo_t* info, void* context) {
  mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
  const int saved_errno = errno;
  if (info->si_code == SEGV_ACCERR && is_doorbell_address(info->si_addr)) {
    take_store(static_cast<const std::byte*>(info->si_addr), machine);
  } else if (info->si_code != SI_KERNEL || !meter_reads_clock(machine)) {
    pass_fault_on(number, info, context);
  }
  errno = saved_errno;
}

// This is repeated for each page, since a library such as MPI may have set its own handler meanwhile.
void catch_faults() {
  struct sigaction action{};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO;
  sigfillset(&action.sa_mask);
  struct sigaction earlier{};
  sigaction(SIGSEGV, &action, &earlier);
  if (earlier.sa_sigaction != on_fault) earlier_fault_action = earlier;
}

}  // namespace

void* map_doorbell_page(uint32_t page) {
  if (doorbell_pages == nullptr) {
    const int protection = settings().timed ? PROT_READ | PROT_WRITE : PROT_NONE;
    void* pages = mmap(nullptr, doorbell_page_count * page_size, protection,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) refuse(errno, "there is no room for doorbell pages");
    doorbell_pages = static_cast<std::byte*>(pages);
    if (settings().timed) start_stopwatch();
  }
  catch_faults();
  return doorbell_pages + page * page_size;
}

bool is_doorbell_address(const void* address) {
  const auto first = reinterpret_cast<uintptr_t>(doorbell_pages.load());
  return first != 0 && reinterpret_cast<uintptr_t>(address) - first < doorbell_page_count * page_size;
}

}  // namespace cards
