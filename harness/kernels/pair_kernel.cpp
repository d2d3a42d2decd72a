// A thread at one end of a flow, whose one partner is the same thread at the other end.

#include <bit>
#include <thread>

#include "common/error.hpp"
#include "harness/kernels/payload.hpp"
#include "harness/run/worker.hpp"
#include "harness/verbs/endpoint.hpp"

namespace rdmabench {
namespace {

std::byte* first_slot(const Region* region) {
  return region == nullptr ? nullptr : region->slot(0);
}

template <typename Queue>
std::vector<Messages> mark(const std::vector<Queue>& queues, uint64_t (Queue::*count)() const) {
  std::vector<Messages> marks;
  marks.reserve(queues.size());
  for (const Queue& queue : queues) marks.push_back({.first = (queue.*count)()});
  return marks;
}

template <typename Queue>
void count_since(std::vector<Messages>& marks, const std::vector<Queue>& queues,
                 uint64_t (Queue::*count)() const) {
  for (size_t index = 0; index < queues.size(); ++index)
    marks[index].count = (queues[index].*count)() - marks[index].first;
}

class PairWorker : public Worker {
 public:
  PairWorker(const Workload& workload, const Port& port, const ThreadAssignment& seat, Rendezvous& rendezvous)
      : Worker(workload, port, seat, rendezvous),
        key_(mix_bits(mix_bits(seat.seed + seat.flow) + seat.thread)),
        endpoint_(domain_, seat.role, key_),
        payload_(workload, seat.role, key_, first_slot(endpoint_.outbox()), first_slot(endpoint_.inbox()),
                 [this] { keep_going(); }) {
    payload_.fill_outbox();
    if (workload.verify) payload_.poison_inbox();
    if (workload.nic_timestamps && seat.role == Role::source) {
      gaps_ = std::make_unique<CompletionGaps>(context());
      endpoint_.cq()->cq_context = gaps_.get();
    }
  }

  std::vector<EndpointInfo> offers() const override { return {endpoint_.offer()}; }

  void connect(std::vector<RemoteEndpoint> partners) override {
    endpoint_.connect(partners.at(0));
    queues_.emplace(workload_, seat_.role, wiring_to(partners.front().offer));
    for (uint32_t qp = 0; workload_.copies_pieces && qp < workload_.qps; ++qp)
      endpoint_.qps().qp(qp)->qp_context = const_cast<Workload*>(&workload_);
    if (workload_.checks_on_arrival()) {
      queues_->check_arrival = [this](size_t qp) {
        payload_.check_arrival(qp);
        report_.count_checked(workload_.size);
      };
    }
    if (workload_.loop == Loop::open && seat_.role == Role::source) open_books();
    if (const auto mtu = endpoint_.qps().negotiated_mtu()) report_.params.items.emplace_back("mtu", *mtu);
    if (workload_.polls_memory()) note_write_order(endpoint_.qps().qp(0), workload_.size);
    const bool times_completions = workload_.loop == Loop::batch || workload_.loop == Loop::open;
    if (domain_.port().is_iwarp() && times_completions && !fetches(workload_.op)) {
      report_.warnings.emplace_back(
          "on iWARP a WRITE or SEND may complete once TCP has it, so this may be less than a round trip");
    }
  }

  void run_window(Phase phase, const SyncFlags& sync) override {
    PairQueues& queues = *queues_;
    const uint64_t received_before = queues.received();
    received_ = mark(queues.receivers, &PrebuiltRecvQueue::received);
    if (seat_.role == Role::source) {
      run_as_source(phase, sync);
    } else {
      PollGuard guard = make_watch();
      sync.ready = true;
      run_target(queues, guard, sync.announced);
      report_.received = queues.received() - received_before;
    }
    count_since(received_, queues.receivers, &PrebuiltRecvQueue::received);
  }

  SentCounts statement() const override { return {sent_}; }

  uint64_t learn(std::vector<SentCounts> statements) override {
    sent_ = std::move(statements.at(0).messages);
    return total_count(sent_);
  }

  void await_unreliable_writes(Phase phase) override {
    const bool is_sampled = workload_.samples_arrivals && phase == Phase::timed;
    if (!is_sampled && !workload_.verify) return;
    const auto start = std::chrono::steady_clock::now();
    for (bool any_arrived = false; !has_passed(start + late_message_wait(any_arrived));) {
      try {
        const ArrivalCount count =
            is_sampled ? payload_.count_arrivals(sent_) : ArrivalCount{payload_.check_inbox(sent_)};
        const PayloadCheck& check = count.check;
        // In a check run nothing writes to a slot twice, so there is no need to read them all again.
        if (check.lost_slots == 0 && workload_.check_rounds > 0) settled_ = check;
        if (check.lost_slots == 0) return;
        any_arrived = check.verified_bytes > 0 || count.received > 0;
      } catch (const Failure&) {
        // A packet may be half written. If it stays wrong, the check proper says so.
        any_arrived = true;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  void clear_destinations() override {
    if (workload_.verify) payload_.poison_inbox();
    // A datagram that came too late for its window may have been poisoned just now, and is no part of the
    // next.
    while (!workload_.reliable() && queues_->absorb_completion()) keep_going();
    queues_->forget_arrivals();
    take_times();
    if (gaps_) gaps_->previous = 0;
  }

  std::vector<WorkerReport> check_and_report() override {
    if (workload_.verify && !workload_.checks_on_arrival()) {
      const PayloadCheck check = settled_ ? *std::exchange(settled_, {})
                                          : payload_.check_inbox(is_send(workload_.op) ? received_ : sent_);
      report_.verified_bytes = check.verified_bytes;
      report_.checked_messages += check.messages;
      report_.lost_slots = check.lost_slots;
    }
    if (workload_.samples_arrivals && seat_.role == Role::target) count_arrivals();
    take_times();
    finish_report({endpoint_.outbox(), endpoint_.inbox()});
    return {report_};
  }

 private:
  bool poll_sends() override { return queues_->absorb_completion(); }
  PollGuard make_watch() const override { return watch_on(endpoint_.cq(), endpoint_.channel()); }

  ConnectionInfo wiring_to(const EndpointInfo& peer) const {
    ConnectionInfo wiring{.calls = calls_for(context(), workload_, seat_.role),
                          .cq = endpoint_.cq(),
                          .address = endpoint_.address(),
                          .qkey = ud_qkey,
                          .outbox = local_name(endpoint_.outbox()),
                          .inbox = local_name(endpoint_.inbox()),
                          .control = local_name(endpoint_.control()),
                          .peer_outbox = peer.outbox,
                          .peer_inbox = peer.inbox,
                          .peer_control = peer.control,
                          .completions_prove_delivery = !domain_.port().is_iwarp()};
    if ((workload_.op == Op::read ? peer.outbox : peer.inbox).keys.size() != workload_.regions &&
        seat_.role == Role::source)
      throw Failure("the peer made another number of regions; run the same version at both ends");
    for (uint32_t qp = 0; qp < workload_.qps; ++qp) {
      wiring.connections.push_back(
          {endpoint_.qps().qp(qp), endpoint_.qps().peer_qp(qp), payload_.atomic_operands(qp)});
    }
    return wiring;
  }

  // The threads share the rate, and take turns within a gap.
  void open_books() {
    const double threads = workload_.threads;
    const double ticks_per_request = 1e9 / Clock::get().ns_per_tick / workload_.rate * threads;
    queues_->open_loop = std::make_unique<OpenLoopBooks>(OpenLoopBooks{
        .schedule = Schedule(ticks_per_request, workload_.poisson, key_, seat_.thread / threads),
        .posted_at = std::vector<Ticks>(std::bit_ceil(workload_.depth))});
  }

  void run_as_source(Phase phase, const SyncFlags& sync) {
    PairQueues& queues = *queues_;
    sent_ = mark(queues.senders, &PrebuiltSendQueue::sent);
    const Limit limit = own_limit(phase);
    if (!seat_.background) {
      if (phase == Phase::timed) prepare_window(queues, limit);
      if (phase == Phase::timed && workload_.samples_arrivals) {
        samples_.emplace(workload_);
        for (PrebuiltSendQueue& sender : queues.senders) sender.send_samples(*samples_);
      }
      await_start(sync);
    }
    PollGuard guard = make_watch();
    Window window;
    if (seat_.background) {
      window = (workload_.loop == Loop::batch ? time_in_background : stream_in_background)(
          queues, guard, {sync.ready, sync.go, sync.ended, sync.released});
    } else if (phase == Phase::timed) {
      window = run_source(queues, guard, limit);
    } else {
      warm_up(queues, guard, limit);
    }
    count_since(sent_, queues.senders, &PrebuiltSendQueue::sent);
    report_.sent = total_count(sent_);
    report_.operations = window.operations;
    report_.unanswered = window.unanswered;
    report_.lasted = duration_of(window.ticks);
  }

  void count_arrivals() {
    const ArrivalCount count = payload_.count_arrivals(sent_);
    report_.received = count.received;
    if (count.samples < total_count(sent_)) report_.arrival_samples = count.samples;
    report_.lost_slots = count.check.lost_slots;
    if (workload_.verify) *report_.verified_bytes += count.check.verified_bytes;
    report_.checked_messages += count.check.messages;
  }

  void take_times() {
    if (queues_->latencies) report_.latencies = queues_->latencies->take();
    if (gaps_) report_.other_times["completion_gap"] = gaps_->recorder.take();
    if (!queues_->open_loop) return;
    OpenLoopBooks& books = *queues_->open_loop;
    report_.other_times["lateness"] = books.lateness.take();
    report_.other_times["post_to_completion"] = books.service.take();
    report_.offered = books.offered;
    report_.offered_in = duration_of(books.offered_in);
    report_.quickest = books.quickest == UINT64_MAX ? Duration::max() : duration_of(books.quickest);
  }

  uint64_t key_;
  Endpoint endpoint_;
  Payload payload_;
  std::unique_ptr<CompletionGaps> gaps_;
  std::optional<ArrivalSamples> samples_;
  std::optional<PayloadCheck> settled_;
  std::optional<PairQueues> queues_;
  std::vector<Messages> sent_;
  std::vector<Messages> received_;
};

}  // namespace

std::unique_ptr<Worker> make_pair_worker(const Workload& workload, const Port& port,
                                         const ThreadAssignment& seat, Rendezvous& rendezvous) {
  return std::make_unique<PairWorker>(workload, port, seat, rendezvous);
}

}  // namespace rdmabench
