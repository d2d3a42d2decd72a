// Clients count on a server's words with atomics. The server only checks the words afterwards.

#include "benchmarks/atomics/atomics.hpp"

#include "harness/kernels/client_server.hpp"
#include "harness/kernels/counter_check.hpp"

namespace rdmabench::atomics {
namespace {

using namespace client_server;

const Axis<int64_t> words({.name = "words",
                           .fallback = 1,
                           .min = 1,
                           .max = 1 << 20,
                           .help = "number of 8-byte counters that the clients share"});

uint64_t words_of(const Workload& workload) {
  return workload.params.given(words).value_or(1);
}

class Server final : public ClientServerKernel {
 public:
  explicit Server(Worker& worker) : ClientServerKernel(worker, true), words_(words_of(worker.workload())) {}

  // Each word has a range of numbers to itself.
  void reset() override {
    for (uint64_t word = 0; word < words_; ++word) word_at(word) = first_number(key_ + word);
    endpoint_.inbox()->upload();
  }

  void run() override {}

  void check() override {
    if (!verifies()) return;
    endpoint_.inbox()->download();
    uint64_t count = 0;
    for (const SentCounts& clients : worker_.peer_counts()) count += total_count(clients.messages);
    for (uint64_t word = 0; word < words_; ++word) {
      const uint64_t first = first_number(key_ + word);
      const uint64_t last = word_at(word);
      if (last - first > count) {
        const bool is_swapped = __builtin_bswap64(last) - __builtin_bswap64(first) <= count;
        fail_check(fmt::format("word {} went from {:#018x} to {:#018x} in {} atomics{}", word, first, last,
                               count, is_swapped ? ", so the NIC counts in the other byte order" : ""));
      }
      report_issued(worker_.report(), first, last - first, [this] { worker_.keep_going(); });
    }
    worker_.report().verified_bytes = words_ * sizeof(uint64_t);
  }

 private:
  uint64_t& word_at(uint64_t word) const {
    return *reinterpret_cast<uint64_t*>(endpoint_.inbox()->slot(word));
  }

  uint64_t words_;
};

class Clients final : public ClientServerKernel {
 public:
  explicit Clients(Worker& worker)
      : ClientServerKernel(worker, false),
        op_(worker.workload().params[axis::op]),
        slots_(uint64_t{own_clients().clients} * shape_.window),
        completions_(shape_.poll_batch) {
    const Region& results = *endpoint_.inbox();
    expect_of_plan(!results.is_staged());
    const RegionName& remote = endpoint_.peer(0).info.inbox;
    const uint64_t word_count = words_of(worker.workload());
    for (size_t index = 0; index < slots_.size(); ++index) {
      Slot& slot = slots_[index];
      slot.qp = endpoint_.send_qps()[index / shape_.window];
      slot.word = (uint64_t{own_clients().first_client} * shape_.window + index) % word_count;
      slot.buffer = {results.address(index), sizeof(uint64_t), results.local_key()};
      slot.request = {.wr_id = make_id(&slot, Tag::send),
                      .sg_list = &slot.buffer,
                      .num_sge = 1,
                      .opcode = names_of(op_).opcode,
                      .send_flags = IBV_SEND_SIGNALED};
      slot.request.wr.atomic = {remote.address + slot.word * endpoint_.spec().inbox->stride, 1, 0,
                                remote.key()};
    }
  }

  void reset() override {
    for (Slot& slot : slots_) {
      std::fill_n(reinterpret_cast<std::byte*>(slot.buffer.addr), sizeof(uint64_t), poison);
      if (op_ == Op::compare_swap) expect(slot, first_number(key_ + slot.word));
    }
    drawn_ = {};
  }

  void run() override {
    const bool swaps = op_ == Op::compare_swap;
    const PhaseResult result = Clock::get().uses_counter
                                   ? (swaps ? count<CounterSource, true>() : count<CounterSource, false>())
                                   : (swaps ? count<SoftwareSource, true>() : count<SoftwareSource, false>());
    worker_.report_phase(result, result.operations);
    worker_.sent_counts.messages = {{.count = result.operations}};
  }

  void check() override {
    report_drawn(worker_.report(), drawn_);
    if (verifies()) worker_.report().count_checked(sizeof(uint64_t), drawn_.count);
  }

 private:
  struct Slot {
    ibv_send_wr request{};
    ibv_sge buffer{};
    ibv_qp* qp = nullptr;
    Ticks posted_at = 0;
    uint64_t word = 0;
  };

  static void expect(Slot& slot, uint64_t value) {
    slot.request.wr.atomic.compare_add = value;
    slot.request.wr.atomic.swap = value + 1;
  }

  // A swap adds one to the value that its slot last saw, so it fails if another came between.
  template <typename Source, bool swapping>
  PhaseResult count() {
    PollGuard& guard = worker_.guard();
    HistogramRecorder& latencies = worker_.latencies();
    ibv_cq* cq = endpoint_.send_cq();
    const PostSend post = endpoint_.calls().post_send;
    const PollCq poll = endpoint_.calls().poll;
    const double ns_per_tick = Clock::get().ns_per_tick;
    const Ticks start = Source::now();
    const Ticks deadline = deadline_of(worker_.limit(), start);
    uint64_t most = worker_.limit().operations.value_or(UINT64_MAX);
    uint64_t posted = 0;
    uint64_t completed = 0;
    Ticks now = start;
    const auto post_from = [&](Slot& slot) {
      if (posted == most) return;
      ++posted;
      slot.posted_at = now;
      post_or_fail(post, slot.qp, &slot.request);
    };
    for (Slot& slot : slots_) post_from(slot);
    while (completed < posted) {
      const int found = poll(cq, static_cast<int>(completions_.size()), completions_.data());
      if (found <= 0) {
        if (found < 0) fail_poll();
        guard.idle();
        continue;
      }
      now = Source::now();
      if (now >= deadline) most = posted;
      for (const ibv_wc& completion : std::span(completions_.data(), found)) {
        check_completion(completion);
        Slot& slot = queue_of<Slot>(completion.wr_id, Tag::send);
        latencies.record(nearest_nanosecond(now - slot.posted_at, ns_per_tick));
        const uint64_t value = *reinterpret_cast<const uint64_t*>(slot.buffer.addr);
        const bool won = !swapping || value == slot.request.wr.atomic.compare_add;
        if (won) drawn_.add(value);
        if constexpr (swapping) expect(slot, won ? value + 1 : value);
        post_from(slot);
      }
      completed += found;
      guard.busy();
    }
    return {.operations = completed, .ticks = now - start};
  }

  Op op_;
  std::vector<Slot> slots_;
  std::vector<ibv_wc> completions_;
  MultisetHash drawn_;
};

EndpointSpec endpoint(const Workload& workload, const ThreadId& thread) {
  const Shape shape(workload.params);
  const Direction requests{workload.transport, workload.params[axis::op], sizeof(uint64_t)};
  expect_of_plan(is_atomic(requests.op) && !requests.is_datagram() && shape.workers == 1);
  const bool is_server = thread.role == Role::target;
  EndpointSpec spec = is_server ? queues_of(workload, shape, true, 0, {}, requests)
                                : queues_of(workload, shape, false, thread.index, requests, {});
  spec.paired.remote_access = is_server ? IBV_ACCESS_REMOTE_ATOMIC : 0;
  const uint64_t slots =
      is_server ? words_of(workload) : uint64_t{shape.groups.at(thread.index).clients} * shape.window;
  spec.inbox = payload_region(workload.params, slots, sizeof(uint64_t), spec.paired.remote_access);
  return spec;
}

void resolve(Resolver& resolver) {
  Params& params = resolver.params;
  require(resolver.moves_data(), "this benchmark acts on the data that arrives, and this device moves none");
  resolve_clients(resolver, false);
  // The server's words may be on a GPU.
  if (!cpu_reaches_payload(params) &&
      (!params.has(axis::peer_memory) || params.is(axis::peer_memory, automatic)))
    params.set(axis::peer_memory, "host");
  require(find_memory_kind(memory_of(params, true)).cpu_accessible,
          "the clients read each atomic's answer with the CPU; use --peer-memory host");
  require(is_atomic(params[axis::op]),
          "this benchmark measures only atomics; use --op fetch-add or compare-swap");
  require(params[axis::threads] == 1,
          "atomics need no server threads; to add threads at the clients, use --client-threads");
  resolver.require_operation(transport_of(params), params[axis::op]);
  resolver.resolve_ordering();
  resolver.resolve_mtu();
  resolver.resolve_connection(true);
  params.set(axis::postlist, 1);
  params.set(axis::signal_every, 1);
  params.set(axis::depth, params[window]);
  resolver.resolve_poll_batch(16);
  finish_resolving(resolver);
}

void add_metrics(const Workload& workload, Reports reports, size_t /*ports*/, Tally& tally) {
  if (workload.params[axis::op] != Op::compare_swap) return;
  tally.metrics["swap_success_ratio"] =
      static_cast<double>(count_drawn(reports)) / static_cast<double>(tally.operations);
}

}  // namespace

const RegisteredKernel kernel({
    .name = "atomics",
    .axes = usual_axes() +
            AxisList{&axis::op, &words, &window, &axis::client_threads, &axis::read_depth, &axis::poll_batch},
    .resolve = resolve,
    .endpoint = endpoint,
    .make =
        [](Worker& worker) {
          return worker.is_source() ? make_kernel<Clients>(worker) : make_kernel<Server>(worker);
        },
    .latency = Latency::round_trip,
    .touches_payload = false,
    .target_runs = [](const Workload&) { return false; },
    .threads = threads,
    .plan_check = check_on_arrival,
    .check_reports = check_numbers,
    .add_metrics = add_metrics,
});

const RegisterBenchmark benchmark({
    .name = "atomics",
    .question = "How much do atomics slow down when clients contend for the same address?",
    .axes = {{"op", "fetch-add,compare-swap"}, {"words", "1,4,64"}, doubling_clients(64)},
    .defaults = {{"size", "8"}},
    .kernel = kernel,
    .traffic = Traffic::to_server,
    .columns = {{"rate", "ops_per_second"}, {"swapped", "swap_success_ratio"}},
});

}  // namespace rdmabench::atomics
