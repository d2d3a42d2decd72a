// Clients that count on a server's words with atomics. The server only checks them afterwards.

#include <fmt/format.h>

#include <cstring>

#include "common/error.hpp"
#include "harness/kernels/client_server.hpp"

namespace rdmabench {
namespace {

// Each word has a range of numbers to itself.
uint64_t first_number_of(const Casting& casting, uint64_t word) {
  return first_number(casting.key + word);
}

class WordKeeper : public Part {
 public:
  using Part::Part;

  void run(PollGuard& /*guard*/, const Limit& /*limit*/, const Announcement& /*announced*/) override {}

  void clear() override {
    for (uint64_t word = 0; word < casting_.service().words; ++word)
      *word_at(word) = first_number_of(casting_, word);
  }

  void check_and_report(const std::vector<SentCounts>& heard, std::span<WorkerReport> reports) override {
    if (!casting_.workload.verify) return;
    uint64_t atomics = 0;
    for (const SentCounts& statement : heard) atomics += total_count(statement.messages);
    for (uint64_t word = 0; word < casting_.service().words; ++word) {
      const uint64_t first = first_number_of(casting_, word);
      const uint64_t last = *word_at(word);
      if (last - first > atomics) {
        fail_check(fmt::format("word {} went from {:#018x} to {:#018x} in {} atomics{}", word, first, last,
                               atomics,
                               __builtin_bswap64(last) - __builtin_bswap64(first) <= atomics
                                   ? ", so the NIC counts in the other byte order"
                                   : ""));
      }
      reports.front().issued.merge(consecutive(first, last - first, casting_.keep_going));
    }
    reports.front().verified_bytes = casting_.service().words * sizeof(uint64_t);
  }

 private:
  uint64_t* word_at(uint64_t word) const {
    return reinterpret_cast<uint64_t*>(casting_.endpoint.inbox()->slot(word));
  }
};

class AtomicClients : public Part {
 public:
  explicit AtomicClients(const Casting& casting)
      : Part(casting),
        slots_(uint64_t{casting.client_group().clients} * casting.service().window),
        completions_(casting.workload.poll_batch) {
    const ServiceEndpoint& endpoint = casting.endpoint;
    const RegionName& words = endpoint.peer(0).inbox;
    for (size_t index = 0; index < slots_.size(); ++index) {
      Slot& slot = slots_[index];
      slot.qp = endpoint.qps_of(Delivery::send)[index / casting.service().window];
      slot.buffer = {endpoint.inbox()->address(index), sizeof(uint64_t), endpoint.inbox()->local_key()};
      slot.request = {.wr_id = make_id(&slot, Tag::send),
                      .sg_list = &slot.buffer,
                      .num_sge = 1,
                      .opcode = swaps() ? IBV_WR_ATOMIC_CMP_AND_SWP : IBV_WR_ATOMIC_FETCH_AND_ADD,
                      .send_flags = IBV_SEND_SIGNALED};
      slot.request.wr.atomic = {words.address + word_of(index) * casting.outfit().inbox.stride, 1, 0,
                                words.key()};
    }
  }

  void run(PollGuard& guard, const Limit& limit, const Announcement& /*announced*/) override {
    if (Clock::get().uses_counter) {
      swaps() ? count<CounterSource, true>(guard, limit) : count<CounterSource, false>(guard, limit);
    } else {
      swaps() ? count<SoftwareSource, true>(guard, limit) : count<SoftwareSource, false>(guard, limit);
    }
    statement_.messages = {{.count = completed_}};
  }

  void clear() override {
    for (size_t index = 0; index < slots_.size(); ++index) {
      std::fill_n(reinterpret_cast<std::byte*>(slots_[index].buffer.addr), sizeof(uint64_t), poison);
      if (swaps()) expect(slots_[index], first_number_of(casting_, word_of(index)));
    }
    latencies_.take();
    drawn_ = {};
  }

  void check_and_report(const std::vector<SentCounts>& /*heard*/, std::span<WorkerReport> reports) override {
    WorkerReport& report = reports.front();
    report.operations = report.sent = completed_;
    report.lasted = duration_of(ticks_);
    report.latencies = latencies_.take();
    report.drawn = drawn_;
    if (casting_.workload.verify) report.count_checked(sizeof(uint64_t), drawn_.count);
  }

 private:
  struct Slot {
    ibv_send_wr request{};
    ibv_sge buffer{};
    ibv_qp* qp = nullptr;
    Ticks posted_at = 0;
  };

  bool swaps() const { return casting_.workload.op == Op::compare_swap; }

  uint64_t word_of(uint64_t index) const {
    return (uint64_t{casting_.client_group().first_client} * casting_.service().window + index) %
           casting_.service().words;
  }

  static void expect(Slot& slot, uint64_t value) {
    slot.request.wr.atomic.compare_add = value;
    slot.request.wr.atomic.swap = value + 1;
  }

  // A swap adds one to the value that its slot last saw, so it fails if another came between.
  template <typename Source, bool swapping>
  void count(PollGuard& guard, const Limit& limit) {
    ibv_cq* cq = casting_.endpoint.send_cq();
    const PostSend post = cq->context->ops.post_send;
    const Poll poll = cq->context->ops.poll_cq;
    const double ns_per_tick = Clock::get().ns_per_tick;
    const Ticks start = Source::now();
    const Ticks deadline = deadline_of(limit, start);
    uint64_t most = limit.operations.value_or(UINT64_MAX);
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
        latencies_.record(nearest_nanosecond(now - slot.posted_at, ns_per_tick));
        const uint64_t value = *reinterpret_cast<const uint64_t*>(slot.buffer.addr);
        const bool won = !swapping || value == slot.request.wr.atomic.compare_add;
        if (won) drawn_.add(value);
        if constexpr (swapping) expect(slot, won ? value + 1 : value);
        post_from(slot);
      }
      completed += found;
      guard.busy();
    }
    completed_ = completed;
    ticks_ = now - start;
  }

  std::vector<Slot> slots_;
  std::vector<ibv_wc> completions_;
  uint64_t completed_ = 0;
  Ticks ticks_ = 0;
  MultisetHash drawn_;
  HistogramRecorder latencies_;
};

}  // namespace

std::unique_ptr<Part> make_atomics_part(const Casting& casting) {
  if (casting.outfit().is_server) return std::make_unique<WordKeeper>(casting);
  return std::make_unique<AtomicClients>(casting);
}

}  // namespace rdmabench
