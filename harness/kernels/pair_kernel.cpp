#include "harness/kernels/pair_kernel.hpp"

#include <thread>

#include "common/error.hpp"
#include "harness/kernels/receive_loop.hpp"

namespace rdmabench {
namespace {

std::byte* first_slot(const Region* region) {
  return region == nullptr ? nullptr : region->slot(0);
}

std::unique_ptr<CreditMailbox> mailbox_of(const Worker& worker, const PairShape& shape) {
  if (!shape.has_mailbox(worker.assignment().role)) return nullptr;
  return std::make_unique<CreditMailbox>(worker.endpoint(), shape.qps);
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

}  // namespace

void warm_up(const Limit& limit, const std::function<void(const Limit&)>& run) {
  const Clock& clock = Clock::get();
  const Deadline end = clock.time() + *limit.duration;
  uint64_t left = limit.operations.value_or(UINT64_MAX);
  Duration last{};
  for (uint64_t count = 1; left > 0; count *= 2) {
    const auto start = clock.time();
    // Once the queues are full, ending a phase early still means waiting for all that is in them.
    if (count > 1 && 2 * last > end - start) {
      left = std::min(
          left, static_cast<uint64_t>(static_cast<double>(count) * std::max(to_seconds(end - start), 0.0) /
                                      to_seconds(2 * last)));
    }
    const Limit part{std::min(count, left), std::max<Duration>(end - start, Duration(1))};
    if (left == 0 || *limit.duration == Duration::zero()) return;
    run(part);
    left -= *part.operations;
    last = std::max<Duration>(clock.time() - start, Duration(1));
  }
}

uint64_t pair_key(const Worker& worker) {
  return mix_bits(mix_bits(worker.assignment().seed + worker.assignment().flow) + worker.index());
}

PairKernel::PairKernel(Worker& worker, PairShape shape, std::shared_ptr<const VariedMessages> varied)
    : worker_(worker),
      shape_(std::move(shape)),
      key_(pair_key(worker)),
      varied_(std::move(varied)),
      payload_(shape_, worker.assignment().role, key_, first_slot(worker.endpoint().outbox()),
               first_slot(worker.endpoint().inbox()), [&worker] { worker.keep_going(); }),
      mailbox_(mailbox_of(worker, shape_)),
      queues_(shape_, worker.assignment().role, connection_info()) {
  varied_ ? varied_->fill_sources() : payload_.fill_outbox();
  if (const Region* sources = varied_ ? worker.endpoint().inbox() : worker.endpoint().outbox())
    sources->upload();
  if (worker.workload().params.is(axis::qp_shares, true) && !worker.workload().is_check_run())
    queues_.completed_in_time.resize(queues_.senders.size());
  for (PrebuiltSendQueue& sender : queues_.senders) sender.prebuild();
  warn_if_doorbells_are_locked();
  worker.poll_late_sends = [this] { return queues_.absorb_completion(); };
  if (!shape_.reliable() && !worker.workload().runs(worker.assignment().role))
    worker.await_late_writes = [this] { await_late_writes(); };
}

ConnectionInfo PairKernel::connection_info() const {
  const Endpoint& endpoint = worker_.endpoint();
  const EndpointInfo& peer = endpoint.peer(0).info;
  const RegionName& remote = shape_.op == Op::read && !varied_ ? peer.outbox : peer.inbox;
  if (worker_.is_source() && remote.keys.size() != shape_.regions)
    throw Failure("the peer made another number of regions; run the same version at both ends");
  ConnectionInfo info{.calls = endpoint.calls(),
                      .cq = endpoint.send_cq(),
                      .outbox = local_name(endpoint.outbox()),
                      .inbox = local_name(endpoint.inbox()),
                      .control = local_name(endpoint.control()),
                      .peer_outbox = peer.outbox,
                      .peer_inbox = peer.inbox,
                      .peer_control = peer.control,
                      .completions_prove_delivery = !worker_.context().port().is_iwarp(),
                      .varied = varied_.get(),
                      .mailbox = mailbox_.get()};
  const uint64_t handles = endpoint.spec().peers[0].address_handles;
  if (!endpoint.send_qps().empty() && shape_.transport->has_targets() && endpoint.destinations(0).empty())
    throw Failure("the peer made no targets; run the same version at both ends");
  for (uint64_t qp = 0; qp < shape_.qps; ++qp) {
    // Where there are fewer of a kind, neighbours share one.
    const auto own = [&]<typename Item>(const std::vector<Item>& all) {
      return all.empty() ? Item{} : all[qp * all.size() / shape_.qps];
    };
    const Destination destination{
        handles > 0 ? endpoint.address(qp * handles / shape_.qps) : nullptr, own(endpoint.destinations(0)),
        static_cast<uint16_t>(qp % shape_.targets % endpoint.spec().paired.streams)};
    info.qps.push_back(
        {own(endpoint.send_qps()), own(endpoint.recv_qps()), destination, payload_.atomic_operands(qp)});
  }
  return info;
}

void PairKernel::warn_if_completions_come_early() {
  if (queues_.connection.completions_prove_delivery || fetches(shape_.op)) return;
  worker_.report().warnings.emplace_back(
      "on iWARP a WRITE or SEND may complete once TCP has it, so this may be less than a round trip");
}

// The first QPs of a context get a doorbell register each, and the later ones share those that have a lock.
void PairKernel::warn_if_doorbells_are_locked() {
  constexpr uint32_t lock_free_registers = 4;
  const ThreadContext& context = worker_.context();
  const Isolation isolation = context.connection().isolation;
  const uint32_t threads = isolation == Isolation::shared ? worker_.workload().threads : 1;
  if (!context.port().capabilities().is_mlx5 || isolation == Isolation::thread_domain ||
      worker_.endpoint().spec().options.post_api == PostApi::direct ||
      queues_.senders.size() / shape_.targets * threads <= lock_free_registers)
    return;
  worker_.report().warnings.emplace_back(
      "from a context's fifth QP on, libmlx5 takes a lock for each doorbell, which is the CPU's cost and not "
      "the NIC's; --isolation thread-domain has no such step");
}

void PairKernel::reset() {
  if (const Region* inbox = worker_.endpoint().inbox(); inbox != nullptr && shape_.verify) {
    varied_ ? varied_->poison_destinations() : payload_.poison_inbox();
    inbox->upload();
  }
  // A datagram that came too late for its phase may have been poisoned just now, and is no part of the next.
  while (!shape_.reliable() && queues_.absorb_completion()) worker_.keep_going();
  received_ = mark(queues_.receivers, &PrebuiltRecvQueue::received);
  if (!worker_.is_source()) return;
  posted_ = mark(queues_.senders, &PrebuiltSendQueue::sent);
  worker_.sent_counts.messages = mark(queues_.senders, &PrebuiltSendQueue::announced);
  if (worker_.phase() != Phase::timed || worker_.assignment().in_background) return;
  prepare_source(worker_.limit());
  if (!shape_.samples) return;
  for (PrebuiltSendQueue& sender : queues_.senders) sender.send_samples(*shape_.samples);
}

void PairKernel::run() {
  if (worker_.is_source()) {
    run_as_source();
  } else {
    worker_.report().received = run_target();
    worker_.guard().set_patient(false);
    queues_.drain(worker_.guard());
  }
  count_since(received_, queues_.receivers, &PrebuiltRecvQueue::received);
}

void PairKernel::run_as_source() {
  PhaseResult result;
  if (worker_.assignment().in_background) {
    result = run_in_background();
    queues_.await_delivery(worker_.guard());
  } else if (worker_.phase() == Phase::timed) {
    result = run_source(worker_.limit());
  } else {
    warm_up(worker_.limit(), [this](const Limit& part) {
      prepare_source(part);
      run_source(part);
    });
  }
  report_counts(result);
}

void PairKernel::report_counts(const PhaseResult& result) {
  SentCounts& counts = worker_.sent_counts;
  count_since(posted_, queues_.senders, &PrebuiltSendQueue::sent);
  count_since(counts.messages, queues_.senders, &PrebuiltSendQueue::announced);
  worker_.report_phase(result, total_count(posted_));
  counts.words.clear();
  if (varied_) std::ranges::transform(posted_, std::back_inserter(counts.words), &Messages::count);
  std::vector<uint64_t>& completed = worker_.report().qp_operations = queues_.completed_in_time;
  for (size_t qp = 0; qp < completed.size(); ++qp)
    completed[qp] -= std::min(completed[qp], posted_[qp].first);
}

uint64_t PairKernel::run_target() {
  return receive_messages(queues_, worker_.guard(), worker_.sync().expected,
                          [](const ibv_wc& /*arrival*/) {});
}

PhaseResult PairKernel::run_in_background() {
  throw Failure("this kernel cannot run in the background; run the same version at both ends");
}

const SentCounts& PairKernel::source_counts() const {
  return worker_.is_source() || worker_.peer_counts().empty() ? worker_.sent_counts
                                                              : worker_.peer_counts().front();
}

PayloadCheck PairKernel::check_payload() const {
  if (varied_) return varied_->check(source_counts().words, received_);
  return payload_.check_inbox(is_send(shape_.op) ? received_ : sent_by_source());
}

void PairKernel::await_late_writes() {
  const bool is_sampled = shape_.samples && worker_.phase() == Phase::timed;
  if (!is_sampled && !shape_.verify) return;
  const auto start = std::chrono::steady_clock::now();
  for (bool any_arrived = false; !has_passed(start + late_message_wait(any_arrived));) {
    try {
      worker_.endpoint().inbox()->download();
      const ArrivalCount count = is_sampled ? payload_.count_arrivals(sent_by_source())
                                            : ArrivalCount{payload_.check_inbox(sent_by_source())};
      const PayloadCheck& check = count.check;
      // In a check run nothing writes to a slot twice, so there is no need to read them all again.
      if (check.lost_slots == 0 && worker_.workload().is_check_run()) settled_ = check;
      if (check.lost_slots == 0) return;
      any_arrived = check.verified_bytes > 0 || count.received > 0;
    } catch (const Failure&) {
      // A packet may be half written. If it stays wrong, check() says so.
      any_arrived = true;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void PairKernel::check() {
  WorkerReport& report = worker_.report();
  const Region* inbox = worker_.endpoint().inbox();
  if (inbox != nullptr && (shape_.verify || shape_.samples)) inbox->download();
  if (shape_.verify && !checks_on_arrival()) {
    const PayloadCheck check = settled_ ? *std::exchange(settled_, {}) : check_payload();
    report.verified_bytes = check.verified_bytes;
    report.checked_messages += check.messages;
    if (!worker_.is_source() && !shape_.is_answered && is_write(shape_.op))
      report.lost_slots = check.lost_slots;
  }
  if (shape_.samples && !worker_.is_source()) count_arrivals();
}

void PairKernel::count_arrivals() {
  WorkerReport& report = worker_.report();
  const ArrivalCount count = payload_.count_arrivals(sent_by_source());
  report.received = count.received;
  if (count.samples < total_count(sent_by_source())) report.arrival_samples = count.samples;
  report.lost_slots = count.check.lost_slots;
  if (shape_.verify) *report.verified_bytes += count.check.verified_bytes;
  report.checked_messages += count.check.messages;
}

}  // namespace rdmabench
