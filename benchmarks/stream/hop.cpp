#include "benchmarks/stream/hop.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/clock.hpp"
#include "common/descheduling.hpp"
#include "common/error.hpp"

namespace rdmabench {
namespace {

// How soon a sleeper notices an abort or a signal.
constexpr Duration longest_nap = std::chrono::milliseconds(20);
constexpr uint32_t receipts_in_flight = 4;

[[noreturn]] void fail_order(const char* what) {
  throw Failure(fmt::format("payload check failed: {}; suspect the NIC or its firmware", what));
}

// Returns early if the link or the descriptor has news.
void sleep_on(Link& link, int descriptor, Deadline until = Deadline::max()) {
  const Clock& clock = Clock::get();
  if (clock.driver != nullptr) return clock.wait_driven(until);
  link.sleep(std::min(until, deadline_in(longest_nap)), descriptor);
}

class PartSender {
 public:
  PartSender(const Hop& hop, Supply& supply) : hop_(hop), ring_(hop.ring), supply_(supply) {}

  void run(WorkerReport& report) {
    const Duration cpu_before = thread_cpu_time();
    while (!receipt_.finished || released_ < sent_) {
      if (hop_.step_flags.stop) throw StepAborted();
      const bool polled = hop_.link.poll();
      account();
      take_receipts();
      supply_.observe(released_, receipt_, now_);
      const auto bytes = has_ended_ ? std::nullopt : supply_.ready(sent_, now_);
      const bool sends = bytes && sent_ < std::min(receipt_.freed, released_) + ring_.parts;
      is_held_back_ = bytes && !sends;
      if (sends) send(*bytes);
      if (polled || sends) {
        last_progress_ = now_;
        hop_.step_flags.note_progress();
      } else {
        wait();
      }
    }
    times_.cpu = thread_cpu_time() - cpu_before;
    report.operations = report.sent = sent_ - 1;
    report.lasted = now_;
    times_.add_to(report);
  }

 private:
  // Books the time since the last call to the state that held through it.
  void account() {
    const Duration before = std::exchange(now_, Clock::get().time() - start_);
    const Duration spent = now_ - before;
    if (sent_ > landed_)
      times_.busy += spent;
    else if (is_held_back_)
      times_.stalled += spent;
    times_.part_seconds_sent += static_cast<double>(sent_ - landed_) * to_seconds(spent);
    times_.part_seconds_held += static_cast<double>(landed_ - receipt_.freed) * to_seconds(spent);
  }

  void take_receipts() {
    while (const auto note = hop_.link.take()) {
      const PartReceipt next{(*note)[0], (*note)[1], (*note)[2], (*note)[3] != 0};
      if (next.arrived < receipt_.arrived || next.arrived > sent_ || next.freed > next.arrived ||
          next.delivered < receipt_.delivered ||
          (next.finished && (!has_ended_ || next.delivered != times_.bytes)))
        fail_order("the receiver counted other parts than were sent");
      receipt_ = next;
    }
    // The oldest part is finished once its QP has fewer unfinished sends than parts from it on.
    const uint32_t qps = hop_.ring.qps;
    while (finished_ < sent_ && hop_.link.unfinished(finished_ % qps) < (sent_ - finished_ + qps - 1) / qps)
      ++finished_;
    released_ = std::min(finished_, receipt_.arrived);
    // A receipt may queue behind what the receiver itself sends, which is no fault of this hop.
    landed_ = std::max(receipt_.arrived, hop_.link.finishing_proves_arrival() ? finished_ : 0);
  }

  void send(uint64_t bytes) {
    supply_.hand_over(sent_, bytes, now_);
    hop_.link.send(sent_ % hop_.ring.qps, {sent_, bytes}, ring_.offset_of(sent_), bytes);
    ++sent_;
    times_.bytes += bytes;
    has_ended_ = bytes == 0;
  }

  void wait() {
    const bool in_flight = released_ < sent_;
    // With nothing in flight it waits for the pace or for another hop, which has a deadline of its own.
    if (!in_flight && !has_ended_ && !is_held_back_ && ring_.bits_per_second) hop_.step_flags.note_progress();
    if (in_flight && now_ - last_progress_ > hop_.timeout) {
      throw Failure(
          fmt::format("part {} has not arrived after {}; check that the two addresses can ping each other at "
                      "the full MTU, "
                      "or raise --timeout if the link is just slow",
                      released_, format_duration(hop_.timeout)));
    }
    const Duration alarm = supply_.alarm(!has_ended_ && !is_held_back_);
    sleep_on(hop_.link, supply_.wake_descriptor(), start_ + std::min(alarm, now_ + longest_nap));
  }

  const Hop& hop_;
  const RingPlan& ring_;
  Supply& supply_;
  Deadline start_ = Clock::get().time();
  Duration now_{};
  Duration last_progress_{};
  uint64_t sent_ = 0;
  uint64_t finished_ = 0;
  uint64_t landed_ = 0;
  uint64_t released_ = 0;
  PartReceipt receipt_;
  bool has_ended_ = false;
  bool is_held_back_ = false;
  HopTotals times_;
};

class PartReceiver {
 public:
  PartReceiver(const Hop& hop, Drain& drain) : hop_(hop), drain_(drain), waiting_(hop.ring.parts) {}

  void run(WorkerReport& report) {
    const Duration cpu_before = thread_cpu_time();
    while (!told_.finished || hop_.link.unfinished(0) > 0) {
      if (hop_.step_flags.stop) throw StepAborted();
      const bool polled = hop_.link.poll();
      take_notes();
      const bool accepted = accept_next();
      if (send_receipt() || polled || accepted)
        hop_.step_flags.note_progress();
      else
        sleep_on(hop_.link, drain_.wake_descriptor());
    }
    HopTotals{.bytes = bytes_, .cpu = thread_cpu_time() - cpu_before}.add_to(report);
  }

 private:
  // A part on one QP may overtake one on another.
  void take_notes() {
    while (const auto note = hop_.link.take()) {
      const uint64_t number = (*note)[0];
      auto& place = waiting_[number % waiting_.size()];
      if (number < arrived_ || number >= told_.freed + waiting_.size() || place ||
          (*note)[1] > hop_.ring.part_bytes)
        fail_order("a part came twice, or out of turn");
      place = (*note)[1];
    }
  }

  bool accept_next() {
    const auto bytes = std::exchange(waiting_[arrived_ % waiting_.size()], std::nullopt);
    if (!bytes) return false;
    drain_.accept(arrived_++, *bytes);
    bytes_ += *bytes;
    return true;
  }

  // Bytes delivered further on are no reason for one, or the sender's RECVs would not suffice.
  bool send_receipt() {
    PartReceipt next = drain_.receipt();
    next.arrived = arrived_;
    const bool has_news = next.arrived != told_.arrived || next.freed != told_.freed || next.finished;
    if (!has_news || told_.finished || hop_.link.unfinished(0) == receipts_in_flight) return false;
    hop_.link.send(0, {next.arrived, next.freed, next.delivered, next.finished ? 1U : 0U}, 0, 0);
    told_ = next;
    return true;
  }

  const Hop& hop_;
  Drain& drain_;
  std::vector<std::optional<uint64_t>> waiting_;  // the lengths of parts, by their places
  uint64_t arrived_ = 0;
  uint64_t bytes_ = 0;
  PartReceipt told_;
};

}  // namespace

LinkShape hop_shape(const RingPlan& ring, Role role) {
  const uint32_t per_qp = divided_up(ring.parts, ring.qps);
  if (role == Role::target) return {false, ring.qps, receipts_in_flight, per_qp + 1};
  return {true, ring.qps, per_qp, static_cast<uint32_t>(most_unread_receipts(ring.parts))};
}

HopTotals HopTotals::from(const WorkerReport& report) {
  const auto time = [&](const char* name) { return Duration(report.count(name)); };
  const auto amount = [&](const char* name) {
    return report.amounts.contains(name) ? report.amounts.at(name) : 0;
  };
  return {report.count("bytes"), time("cpu_ns"), time("busy_ns"),
          time("stalled_ns"),    amount("sent"), amount("held")};
}

void HopTotals::add_to(WorkerReport& report) const {
  report.counts = {
      {"bytes", bytes}, {"cpu_ns", cpu.count()}, {"busy_ns", busy.count()}, {"stalled_ns", stalled.count()}};
  report.amounts = {{"sent", part_seconds_sent}, {"held", part_seconds_held}};
}

void send_parts(const Hop& hop, Supply& supply, WorkerReport& report) {
  PartSender(hop, supply).run(report);
}

void receive_parts(const Hop& hop, Drain& drain, WorkerReport& report) {
  PartReceiver(hop, drain).run(report);
}

}  // namespace rdmabench
