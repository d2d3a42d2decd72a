// All-to-all as a collective runs it. Each rank times a step on its own clock. The barrier after the step
// carries those times, so every rank learns who was the slowest, and that rank records the step.

#include <algorithm>

#include "benchmarks/lock_step/exchanges.hpp"
#include "harness/kernels/client_server.hpp"

namespace rdmabench::lock_step {
namespace {

const param::Key<int64_t> ranks{"ranks"};

// The immediate data of a barrier's message.
class Note {
 public:
  explicit Note(uint32_t bits) : bits_(bits) {}
  // Over a second, a time keeps only its microseconds.
  Note(uint64_t nanoseconds, bool is_last)
      : bits_((nanoseconds < coarse ? nanoseconds : coarse | std::min(nanoseconds / 1000, coarse - 1)) |
              (is_last ? last : 0)) {}

  uint32_t bits() const { return bits_; }
  uint64_t nanoseconds() const { return (bits_ % coarse) * ((bits_ & coarse) != 0 ? 1000 : 1); }
  bool is_last() const { return (bits_ & last) != 0; }

 private:
  static constexpr uint64_t coarse = 1U << 30;
  static constexpr uint64_t last = 1U << 31;

  uint32_t bits_;
};

class Steps final : public Kernel {
 public:
  explicit Steps(Worker& worker)
      : worker_(worker),
        exchanges_(worker),
        inbox_(*worker.endpoint().inbox()),
        rank_(worker.index()),
        peers_(worker.endpoint().spec().peers.size()),
        size_(worker.workload().params[axis::size]),
        slowest_(peers_) {
    const Region& outbox = *worker.endpoint().outbox();
    for (size_t peer = 0; peer < peers_; ++peer) {
      worker_.keep_going();
      pattern_of(rank_, rank_of_peer(rank_, peer)).fill({outbox.slot(peer), size_});
    }
    outbox.upload();
  }

  void reset() override {
    poison_inbox();
    for (HistogramRecorder& recorder : slowest_) recorder.take();
  }

  void run() override {
    const Clock& clock = Clock::get();
    const Limit& limit = worker_.limit();
    // The limit counts the messages of all this thread's flows.
    const uint64_t most_steps = limit.operations ? *limit.operations / peers_ : UINT64_MAX;
    // The ranks leave the rendezvous at different times, which is no part of the first step.
    exchanges_.of_notes(0);
    const Duration began = clock.time().time_since_epoch();
    const Ticks start = clock.now();
    const Ticks deadline = deadline_of(limit, start);
    uint64_t steps = 0;
    for (bool is_over = false; !is_over;) {
      const Ticks step_start = clock.now();
      exchanges_.of_data(++steps);
      const Ticks step_end = clock.now();
      const size_t last_peer = exchanges_.last_peer();
      if (worker_.workload().is_check_run()) check_step(steps);
      const Note own(nearest_nanosecond(step_end - step_start, clock.ns_per_tick),
                     steps >= most_steps || step_end >= deadline);
      exchanges_.of_notes(own.bits());
      if (is_slowest(own, steps)) slowest_[last_peer].record(own.nanoseconds());
      is_over = own.is_last() || std::ranges::any_of(exchanges_.immediates(),
                                                     [](uint32_t bits) { return Note(bits).is_last(); });
    }
    const Duration lasted = duration_of(clock.now() - start);
    exchanges_.drain();
    for (WorkerReport& report : worker_.reports()) {
      report.operations = report.sent = steps;
      report.began = began;
      report.lasted = lasted;
    }
  }

  void check() override {
    for (size_t peer = 0; peer < peers_; ++peer) worker_.reports().at(peer).latencies = slowest_[peer].take();
    if (worker_.workload().verify && !worker_.workload().is_check_run()) check_inbox();
  }

 private:
  // Ranks with equal times take turns, so that a tie blames none of them.
  bool is_slowest(const Note& own, uint64_t step) const {
    const auto place = [&](const Note& note, uint32_t rank) {
      return std::pair(note.nanoseconds(), (rank + step) % (peers_ + 1));
    };
    const std::vector<uint32_t>& notes = exchanges_.immediates();
    for (size_t peer = 0; peer < peers_; ++peer) {
      const Note other(notes[peer]);
      if (other.nanoseconds() >= own.nanoseconds() &&
          place(other, rank_of_peer(rank_, peer)) > place(own, rank_))
        return false;
    }
    return true;
  }

  Pattern pattern_of(uint32_t sender, uint32_t receiver) const {
    return {worker_.assignment().seed, sender, receiver, worker_.assignment().end.port_index};
  }

  void poison_inbox() {
    for (size_t peer = 0; peer < peers_; ++peer) std::fill_n(inbox_.slot(peer), size_, poison);
    inbox_.upload();
  }

  void check_step(uint32_t step) {
    for (size_t peer = 0; peer < peers_; ++peer) {
      const uint32_t theirs = exchanges_.immediates()[peer];
      if (theirs != step)
        fail_check(fmt::format("rank {} sent step {} in step {}", rank_of_peer(rank_, peer), theirs, step));
    }
    check_inbox();
    poison_inbox();
  }

  void check_inbox() {
    inbox_.download();
    for (size_t peer = 0; peer < peers_; ++peer) {
      worker_.keep_going();
      const uint32_t sender = rank_of_peer(rank_, peer);
      const Pattern pattern = pattern_of(sender, rank_);
      if (const auto offset = pattern.first_difference({inbox_.slot(peer), size_}, 0, size_)) {
        fail_check(fmt::format("byte {} of a message from rank {} is {:#04x}, not {:#04x}", *offset, sender,
                               std::to_integer<int>(inbox_.slot(peer)[*offset]),
                               std::to_integer<int>(pattern.at(*offset))));
      }
      // The flow back is checked as often at the peer, so the count serves for that too.
      worker_.reports().at(peer).count_checked(size_);
    }
  }

  Worker& worker_;
  Exchanges exchanges_;
  const Region& inbox_;
  uint32_t rank_;
  size_t peers_;
  uint64_t size_;
  // The steps in which this rank was the slowest, by the peer that it waited for last.
  QuotaVector<HistogramRecorder> slowest_;
};

EndpointSpec endpoint(const Workload& workload, const ThreadId& thread) {
  const Params& params = workload.params;
  const QueueShape shape = queue_shape(params);
  expect_of_plan(params[ranks] >= 2 && params[ranks] <= 256 && thread.index < params[ranks] &&
                 workload.reliable() && workload.transport->connected && params[axis::size] <= UINT32_MAX &&
                 shape.signal_every == 1 && !shape.srq);
  const uint64_t peers = params[ranks] - 1;
  EndpointSpec spec{.paired = {.transport = workload.transport,
                               .send_depth = shape.depth,
                               .recv_depth = shape.rx_depth,
                               .operations = {Op::write_imm},
                               .mixed = true,
                               .remote_access = IBV_ACCESS_REMOTE_WRITE},
                    .separate_cqs = true,
                    .options = queue_options(params),
                    .outbox = payload_region(params, peers, params[axis::size]),
                    .inbox = payload_region(params, peers, params[axis::size], IBV_ACCESS_REMOTE_WRITE)};
  spec.options.cq.immediates = true;
  for (size_t peer = 0; peer < peers; ++peer) spec.peers.push_back({.qps = 1, .calls = peer >= thread.index});
  // No data lands in a RECV, but each has a buffer.
  spec.control = {.slots = spec.recv_completions(), .stride = 1};
  return spec;
}

void resolve(Resolver& resolver) {
  Params& params = resolver.params;
  const Transport& transport = transport_of(params);
  const int64_t peers = resolver.client_hosts.ranks;
  params.set(ranks, peers + 1);
  require(resolver.moves_data(), "the ranks tell each other their times, and this device moves no data");
  resolver.require_operation(transport, Op::write_imm);
  resolver.resolve_ordering();
  resolver.resolve_mtu();
  resolver.resolve_connection(false);
  client_server::check_message(resolver, "--size", params[axis::size], transport);
  params.set(param::inlined, false);
  params.set(axis::postlist, 1);
  params.set(axis::signal_every, 1);
  params.set(axis::depth, 4);
  client_server::resolve_recv_queues(resolver, 2, 16, peers, "use fewer ranks");
  resolver.require_within("the number of QPs", peers, &Capabilities::max_qps);
  resolver.resolve_length();
}

// The flows of one port, rank by rank. A slow rank often ties with the peer that it serves last, but it is
// always at one end of the transfer that ends the step.
void add_shares(size_t peers, std::span<Tally> flows, std::span<const Histogram> steps, Metrics& total) {
  std::vector<uint64_t> slowest(peers + 1);
  std::vector<uint64_t> waited_for(peers + 1);
  for (size_t flow = 0; flow < flows.size(); ++flow) {
    slowest[flow / peers] += steps[flow].count;
    waited_for[rank_of_peer(flow / peers, flow % peers)] += steps[flow].count;
  }
  for (size_t flow = 0; flow < flows.size(); ++flow) {
    const size_t rank = flow / peers;
    for (const auto& [name, count] : {std::pair("slowest_rank_ratio", slowest[rank]),
                                      {"straggler_ratio", slowest[rank] + waited_for[rank]}}) {
      flows[flow].metrics[name] = static_cast<double>(count) / static_cast<double>(flows[flow].operations);
      total[name] = std::max(total[name], flows[flow].metrics[name]);
    }
  }
}

void summarize(const Workload& workload, Reports /*reports*/, Measurement& measurement) {
  const size_t peers = workload.params[ranks] - 1;
  const size_t of_a_port = peers * (peers + 1);
  const std::span flows(measurement.repetition.flows);
  Metrics& total = measurement.repetition.total.metrics;
  for (size_t first = 0; first + of_a_port <= flows.size(); first += of_a_port)
    add_shares(peers, flows.subspan(first, of_a_port), std::span(measurement.latencies).subspan(first),
               total);
  const double step_seconds = total["latency_mean_ns"].value_or(0) / 1e9;
  if (step_seconds == 0) return;
  const double per_peer = 8 * static_cast<double>(workload.params[axis::size]) / step_seconds;
  total["algorithm_bits_per_second"] = per_peer * static_cast<double>(peers + 1);
  total["bus_bits_per_second"] = per_peer * static_cast<double>(peers);
}

// Each step must have been recorded by just one rank.
void check_reports(const Workload& workload, Reports reports) {
  const uint64_t flows_of_a_port = workload.params[ranks] * (workload.params[ranks] - 1);
  uint64_t messages = 0;
  uint64_t recorded = 0;
  for (const WorkerReport* report : reports) {
    messages += report->operations;
    recorded += report->latencies.count;
  }
  if (messages != recorded * flows_of_a_port)
    fail_check("the ranks disagree on the steps, so immediate data was damaged");
}

const RegisteredKernel kernel({
    .name = "lock-step",
    .axes = AxisList{&axis::size} + axis::of_extended_apis() + axis::of_buffers(),
    .resolve = resolve,
    .endpoint = endpoint,
    .make = make_kernel<Steps>,
    .fixed = {{&axis::op, "write-imm"}, {&axis::transport, "rc"}},
    .latency = Latency::round_trip,
    .touches_payload = false,
    .is_collective = true,
    .threads = [](const Workload&, Role, int rank) { return ThreadRange{static_cast<uint32_t>(rank), 1}; },
    .plan_check = check_on_arrival,
    .check_reports = check_reports,
    .summarize = summarize,
});

const RegisterBenchmark benchmark({
    .name = "all-to-all-steps",
    .question = "How long does an all-to-all exchange take when each step waits for the slowest host?",
    .axes = {{"size", "4K,64K,1M"}},
    .defaults = {{"op", "write-imm"}},
    .kernel = kernel,
    .traffic = Traffic::collective,
    .columns = {{"algbw", "algorithm_bits_per_second"},
                {"busbw", "bus_bits_per_second"},
                {"slowest", "slowest_rank_ratio"},
                {"straggler", "straggler_ratio"},
                {"congestion", "congestion_count"},
                {"resent", "retransmission_count"}},
});

}  // namespace
}  // namespace rdmabench::lock_step
