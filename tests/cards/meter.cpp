#include "tests/cards/meter.hpp"

#include <sys/syscall.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "tests/cards/instruction_tally.hpp"
#include "tests/cards/stopped_clock.hpp"

namespace cards {
namespace {

using Unit = CountOrder::Unit;

constexpr greg_t trap_flag = 0x100;
constexpr std::chrono::seconds longest_wait_for_answer{20};

enum class Stage { unchosen, leading_in, stepping, over };

class Meter {
 public:
  explicit Meter(const CountOrder& order) : order_(order) {
    struct sigaction action{};
    action.sa_sigaction = [](int /*number*/, siginfo_t* /*info*/, void* context) {
      const int saved_errno = errno;
      get()->on_trap(static_cast<ucontext_t*>(context)->uc_mcontext);
      errno = saved_errno;
    };
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigfillset(&action.sa_mask);
    sigaction(SIGTRAP, &action, nullptr);
  }

  // Null without CARD_COUNT.
  static Meter* get() {
    static Meter* const meter = settings().count ? new Meter(*settings().count) : nullptr;
    return meter;
  }

  Unit unit() const { return order_.unit; }
  bool is_counted_thread() const { return thread_ == this_thread_id(); }
  bool is_over() const { return stage_ == Stage::over; }
  bool is_stepping() const { return stage_ == Stage::stepping; }

  // True if this made it the counted thread.
  bool add_requests(int thread, uint32_t requests) {
    uint64_t& total = requests_by_thread_[thread];
    const uint64_t halfway = order_.skip / 2;
    const bool is_chosen =
        total <= halfway && total + requests > halfway && ++threads_halfway_ == order_.thread;
    total += requests;
    if (is_chosen) thread_ = thread;
    // The other end must not lose patience with the counted one.
    if (order_.unit != Unit::receives && total > halfway && stage_ != Stage::over) stop_clock();
    if (thread != thread_ || stage_ == Stage::over) return false;
    if (order_.unit != Unit::receives) sends_ += requests;
    const Stage due = total > order_.skip ? Stage::stepping : Stage::leading_in;
    // Only a signal handler can set another thread's trap flag.
    if (stage_.exchange(due) != due) syscall(SYS_tgkill, getpid(), thread, SIGTRAP);
    return is_chosen;
  }

  void watch_receives_of(const Card& card, int thread) {
    std::set<const ReceiveRing*> rings;
    for (const auto& [number, qp] : card.qps.all())
      if (qp->creating_thread == thread && qp->receives() != nullptr) rings.insert(qp->receives());
    for (const ReceiveRing* ring : rings) watched_.push_back({ring, ring->posted()});
  }

  void abandon_for(const Qp& qp) {
    if (qp.creating_thread == thread_ && stage_.exchange(Stage::over) != Stage::over)
      say("the run ended before the count did; give it more requests");
  }

  void on_trap(mcontext_t& machine) {
    if (stage_ != Stage::over) stop_clock();
    if (stage_ == Stage::stepping) {
      machine.gregs[REG_EFL] |= trap_flag;
      step(reinterpret_cast<const uint8_t*>(machine.gregs[REG_RIP]));
    }
    if (stage_ == Stage::over) machine.gregs[REG_EFL] &= ~trap_flag;
  }

 private:
  struct WatchedRing {
    const ReceiveRing* ring;
    uint16_t posted;
  };

  // The requests that the thread has posted since the last call.
  uint64_t take_progress() {
    uint64_t progress = std::exchange(sends_, 0);
    for (auto& [ring, posted] : watched_) {
      const uint16_t now = ring->posted();
      progress += static_cast<uint16_t>(now - std::exchange(posted, now));
    }
    return progress;
  }

  // The count begins and ends just after a post, and so covers whole rounds of the loop. That is also a place
  // where the thread is not inside malloc, which the report needs.
  void step(const uint8_t* next_instruction) {
    const uint64_t progress = take_progress();
    if (!std::exchange(has_stepped_, true)) return;
    if (counted_) {
      *counted_ += progress;
    } else if (progress > 0) {
      counted_ = 0;
    } else {
      return;
    }
    if (*counted_ < order_.span) return tally_.add(next_instruction);
    stage_ = Stage::over;
    tally_.report(*counted_);
  }

  const CountOrder order_;
  std::atomic<Stage> stage_ = Stage::unchosen;
  std::atomic<int> thread_ = 0;
  // The card's lock guards these two.
  std::map<int, uint64_t> requests_by_thread_;
  uint64_t threads_halfway_ = 0;
  // Once it steps, only the counted thread touches the rest.
  std::vector<WatchedRing> watched_;
  uint64_t sends_ = 0;
  bool has_stepped_ = false;
  std::optional<uint64_t> counted_;
  InstructionTally tally_;
};

}  // namespace

std::optional<Turn> meter_sees_doorbell(const Rung& rung) {
  Meter* meter = Meter::get();
  if (meter == nullptr || meter->unit() == Unit::receives) return std::nullopt;
  meter->add_requests(this_thread_id(), rung.requests);
  if (meter->unit() != Unit::turns || !meter->is_stepping() || !meter->is_counted_thread())
    return std::nullopt;
  return Turn{rung.qp->handle, rung.qp->arrivals};
}

// A RECV rings no doorbell, so the receiver is taken to be the thread that made the QP.
void meter_sees_receive(const Card& card, const Qp& qp) {
  Meter* meter = Meter::get();
  if (meter != nullptr && meter->unit() == Unit::receives && meter->add_requests(qp.creating_thread, 1))
    meter->watch_receives_of(card, qp.creating_thread);
}

void meter_sees_qp_go(const Qp& qp) {
  if (Meter* meter = Meter::get()) meter->abandon_for(qp);
}

void await_answer(Card& card, const Turn& turn) {
  const Nanoseconds deadline = monotonic_time() + longest_wait_for_answer;
  while (monotonic_time() < deadline) {
    {
      const std::lock_guard lock(card.state_mutex);
      const Qp* qp = card.qps.find(turn.qp_number);
      if (qp == nullptr || qp->arrivals != turn.arrivals_before) return;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  die("QP {:#x} got no answer in {} s; 'turns' is for a ping-pong that outlasts the count", turn.qp_number,
      longest_wait_for_answer.count());
}

// No trap announces the instruction after one that was skipped.
void meter_sees_skip(mcontext_t& machine) {
  if (Meter* meter = Meter::get(); meter != nullptr && (machine.gregs[REG_EFL] & trap_flag) != 0)
    meter->on_trap(machine);
}

bool meter_reads_clock(mcontext_t& machine) {
  const Meter* meter = Meter::get();
  if (meter == nullptr || !is_reading_stopped_clock(machine)) return false;
  if (meter->is_over()) {
    restart_clock();
  } else {
    answer_clock_reading(machine);
  }
  meter_sees_skip(machine);
  return true;
}

}  // namespace cards
