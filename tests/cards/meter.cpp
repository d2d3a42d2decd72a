#include "tests/cards/meter.hpp"

#include <sys/syscall.h>

#include <atomic>
#include <csignal>
#include <thread>
#include <utility>

#include "tests/cards/instruction_tally.hpp"
#include "tests/cards/stopped_clock.hpp"

namespace cards {
namespace {

using Unit = CountOrder::Unit;

constexpr greg_t trap_flag = 0x100;
constexpr std::chrono::seconds longest_wait_for_other_end{20};
// A receiver is stepped through this many before its count begins, which is the largest usual batch.
constexpr uint64_t receiver_run_in = 64;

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

  void add_sends(uint32_t requests) {
    // The other end's clock stops too, so that it does not lose patience with the counted one.
    if (add_requests(this_thread_id(), requests) && !is_over()) stop_clock();
    if (is_counted_thread()) sends_ += requests;
  }

  void add_arrival(const Card& card, int thread) {
    if (!threads_.contains(thread)) {
      std::set<const ReceiveRing*> rings;
      for (const auto& [number, qp] : card.qps.all())
        if (qp->creating_thread == thread && qp->receives() != nullptr) rings.insert(qp->receives());
      for (const auto& [number, srq] : card.srqs.all())
        if (srq->xrcd && srq->creating_thread == thread) rings.insert(srq->ring.get());
      for (const ReceiveRing* ring : rings) threads_[thread].rings.push_back({ring, ring->posted()});
    }
    add_requests(thread, 1);
  }

  void abandon_for(const Qp& qp) {
    if (qp.creating_thread != thread_) {
      threads_.erase(qp.creating_thread);
    } else if (stage_.exchange(Stage::over) != Stage::over) {
      say("the run ended before the count did; give it more requests");
    }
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

  struct Thread {
    std::atomic<uint64_t> requests = 0;  // sent, or arrived
    std::vector<WatchedRing> rings;      // as they were at the first arrival, until the thread is stepped
  };

  // True once the thread is halfway through the skipped requests.
  bool add_requests(int id, uint32_t requests) {
    Thread& thread = threads_[id];
    const uint64_t total = thread.requests += requests;
    const uint64_t halfway = order_.skip / 2;
    if (total <= halfway) return false;
    if (total - requests <= halfway && ++threads_halfway_ == order_.thread) {
      counted_thread_ = &thread;
      thread_ = id;
    }
    if (id != thread_) return true;
    const Stage due = total > order_.skip ? Stage::stepping : Stage::leading_in;
    // Only a signal handler can set another thread's trap flag.
    if (Stage now = stage_; now < due && stage_.compare_exchange_strong(now, due))
      syscall(SYS_tgkill, getpid(), id, SIGTRAP);
    return true;
  }

  // The requests that the thread has posted since the last call.
  uint64_t take_progress() {
    uint64_t progress = std::exchange(sends_, 0);
    for (auto& [ring, posted] : counted_thread_->rings) {
      const uint16_t now = ring->posted();
      progress += static_cast<uint16_t>(now - std::exchange(posted, now));
    }
    return progress;
  }

  // A receiver is held until all that it will take in the count has arrived, so that every poll is a full
  // one.
  void await_backlog(uint64_t reposted) const {
    const Nanoseconds deadline = monotonic_time() + longest_wait_for_other_end;
    while (static_cast<uint16_t>(counted_thread_->requests - reposted) < order_.span + 2 * receiver_run_in) {
      if (monotonic_time() > deadline) die("too few messages arrive for the count; shorten its span");
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  // The count begins and ends just after a post, and so covers whole rounds of the loop. That is also a place
  // where the thread is not inside malloc, which the report needs.
  void step(const uint8_t* next_instruction) {
    const uint64_t progress = take_progress();
    if (!std::exchange(has_stepped_, true)) {
      if (order_.unit == Unit::receives) await_backlog(progress);
      return;
    }
    if (counted_) {
      *counted_ += progress;
    } else {
      posted_in_run_in_ += progress;
      if (posted_in_run_in_ < (order_.unit == Unit::receives ? receiver_run_in : 1)) return;
      counted_ = 0;
    }
    if (*counted_ < order_.span) return tally_.add(next_instruction);
    stage_ = Stage::over;
    tally_.report(*counted_);
  }

  const CountOrder order_;
  std::atomic<Stage> stage_ = Stage::unchosen;
  std::atomic<int> thread_ = 0;
  // The card's lock guards these two.
  std::map<int, Thread> threads_;
  uint64_t threads_halfway_ = 0;
  // Once it steps, only the counted thread touches the rest.
  Thread* counted_thread_ = nullptr;
  uint64_t sends_ = 0;
  bool has_stepped_ = false;
  uint64_t posted_in_run_in_ = 0;
  std::optional<uint64_t> counted_;
  InstructionTally tally_;
};

// A DCI or an XRC_SEND QP only sends, so its answers come to another QP that its thread has made.
uint64_t answers_to(const Card& card, const Qp& qp) {
  if (qp.service != Service::dci && qp.service != Service::xrc_send) return qp.arrivals;
  uint64_t arrivals = 0;
  for (const auto& [number, other] : card.qps.all())
    if (other->creating_thread == qp.creating_thread) arrivals += other->arrivals;
  return arrivals;
}

}  // namespace

std::optional<Turn> meter_sees_doorbell(const Card& card, const Rung& rung) {
  Meter* meter = Meter::get();
  if (meter == nullptr || meter->unit() == Unit::receives) return std::nullopt;
  meter->add_sends(rung.requests);
  if (meter->is_over() || !meter->is_counted_thread()) return std::nullopt;
  return Turn{rung.qp->handle, answers_to(card, *rung.qp),
              meter->unit() == Unit::turns && meter->is_stepping()};
}

// The card sees no doorbell for a RECV, so the receiver is taken to be the thread that made the QP, or the
// XRC SRQ.
void meter_sees_receive(const Card& card, int creating_thread) {
  Meter* meter = Meter::get();
  if (meter != nullptr && meter->unit() == Unit::receives) meter->add_arrival(card, creating_thread);
}

void meter_sees_qp_go(const Qp& qp) {
  if (Meter* meter = Meter::get()) meter->abandon_for(qp);
}

void give_turn(Card& card, const Turn& turn) {
  // On the same CPU, the other end then always sees one doorbell's requests at a time, and answers them
  // alike.
  if (!turn.awaits_answer) return std::this_thread::yield();
  const Nanoseconds deadline = monotonic_time() + longest_wait_for_other_end;
  while (monotonic_time() < deadline) {
    {
      const std::lock_guard lock(card.state_mutex);
      const Qp* qp = card.qps.find(turn.qp_number);
      if (qp == nullptr || answers_to(card, *qp) != turn.arrivals_before) return;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  die("QP {:#x} got no answer in {} s; 'turns' is for a ping-pong that outlasts the count", turn.qp_number,
      longest_wait_for_other_end.count());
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
